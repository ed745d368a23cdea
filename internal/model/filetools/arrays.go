package filetools

import (
	"archive/zip"
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"math/cmplx"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/hdf5"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/report/stats"
)

// An array is a NumPy array, an HDF5 dataset or attribute, a table's column, or a list of numbers in a JSON document.
type array struct {
	name string
	datafile.Array
	// problem says why it could not be read.
	problem error
}

func (f File) arrays() ([]array, error) {
	parse := map[string]func([]byte) ([]array, error){
		".npy": parseNPY, ".npz": parseNPZ, ".h5": parseHDF5, ".hdf5": parseHDF5,
		".csv": parseColumns, ".tsv": parseColumns, ".json": parseLists,
	}[f.Extension()]
	if parse == nil {
		return nil, unusable("%s is not a .npy, .npz, .h5, .hdf5, .csv, .tsv or .json file", f.FullName())
	}
	data, err := f.Tree.ReadFile(f.Path, maxParsedBytes)
	if err != nil {
		return nil, err
	}
	arrays, err := parse(data)
	if err != nil {
		return nil, unusable("%s: %v", f.FullName(), err)
	}
	return arrays, nil
}

func parseNPY(data []byte) ([]array, error) {
	a, err := datafile.ComplexNPY(data)
	if err != nil {
		return nil, err
	}
	return []array{{name: "array", Array: *a}}, nil
}

func parseNPZ(data []byte) (arrays []array, err error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	room, values := uint64(maxParsedBytes), 0
	for _, member := range archive.File {
		a := array{name: plaintext.Line(strings.TrimSuffix(member.Name, ".npy"), 100)}
		if member.UncompressedSize64 > room || values > datafile.MaxValues {
			a.problem = fmt.Errorf("the archive unpacks to more than %d bytes or %d values", maxParsedBytes, datafile.MaxValues)
		} else {
			room -= member.UncompressedSize64
			a.Array, a.problem = readMember(member)
			values += len(a.Values)
		}
		arrays = append(arrays, a)
	}
	return arrays, nil
}

// readMember parses one array of a .npz file. archive/zip refuses a member that is longer than it declares.
func readMember(member *zip.File) (datafile.Array, error) {
	r, err := member.Open()
	if err != nil {
		return datafile.Array{}, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return datafile.Array{}, err
	}
	a, err := datafile.ComplexNPY(data)
	if err != nil {
		return datafile.Array{}, err
	}
	return *a, nil
}

func parseHDF5(data []byte) (arrays []array, err error) {
	variables, err := hdf5.Read(data)
	for _, v := range variables {
		arrays = append(arrays, array{name: plaintext.Line(v.Name, 200), Array: v.Array, problem: v.Problem})
	}
	return arrays, err
}

func parseColumns(data []byte) (arrays []array, err error) {
	table, err := datafile.CSV(data)
	if err != nil || len(table.Rows) == 0 {
		return nil, err
	}
	for i := range table.Rows[0] {
		name := fmt.Sprintf("column%d", i+1)
		if table.Columns != nil && table.Columns[i] != "" {
			name = table.Columns[i]
		}
		cells := make([]any, len(table.Rows))
		for j, row := range table.Rows {
			cells[j] = row[i]
		}
		arrays = appendList(arrays, name, cells)
	}
	return arrays, nil
}

func parseLists(data []byte) ([]array, error) {
	document, err := datafile.JSON(data)
	return appendLists(nil, "$", document), err
}

// appendLists finds the lists of numbers in a document. A list of objects gives one for each key.
func appendLists(arrays []array, name string, value any) []array {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			arrays = appendLists(arrays, name+"."+key, value[key])
		}
	case []any:
		arrays = appendList(arrays, name, value)
		fields := map[string]any{}
		for i, item := range value {
			if inner, ok := item.([]any); ok {
				arrays = appendLists(arrays, fmt.Sprintf("%s[%d]", name, i), inner)
			}
			object, _ := item.(map[string]any)
			for key, field := range object {
				column, _ := fields[key].([]any)
				fields[key] = append(column, field)
			}
		}
		if len(fields) > 0 {
			arrays = appendLists(arrays, name+"[]", fields)
		}
	}
	return arrays
}

// appendList adds a list that holds any number. What is no number becomes NaN, and is counted as such.
func appendList(arrays []array, name string, items []any) []array {
	values, numeric := make([]float64, len(items)), false
	for i, item := range items {
		x, ok := item.(float64)
		if !ok {
			x = math.NaN()
		}
		values[i] = x
		numeric = numeric || ok
	}
	if !numeric {
		return arrays
	}
	return append(arrays, array{name: plaintext.Line(name, 100), Array: datafile.Array{Shape: []int{len(values)}, Values: values}})
}

func (a array) summary() string {
	if a.problem != nil {
		return fmt.Sprintf("%s: unreadable: %s", a.name, plaintext.Line(a.problem.Error(), 200))
	}
	return fmt.Sprintf("%s: shape %v, %s", a.name, a.Shape, describeNumbers(a.Array))
}

// describeNumbers gives the statistics of real numbers, or of the parts and magnitudes of complex ones.
func describeNumbers(a datafile.Array) string {
	if a.Imaginary == nil {
		return statistics(a.Values)
	}
	magnitudes := make([]float64, len(a.Values))
	for i := range magnitudes {
		magnitudes[i] = math.Hypot(a.Values[i], a.Imaginary[i])
	}
	return fmt.Sprintf("complex numbers; real parts: %s; imaginary parts: %s; magnitudes: %s",
		statistics(a.Values), statistics(a.Imaginary), statistics(magnitudes))
}

func statistics(values []float64) string {
	finite := slices.DeleteFunc(slices.Clone(values), func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
	text := fmt.Sprintf("%d values, %d not finite", len(values), len(values)-len(finite))
	if len(finite) == 0 {
		return text
	}
	mean, deviation := stats.Mean(finite), stats.PopulationStdDev(finite)
	return text + fmt.Sprintf(", min %.8g, max %.8g, mean %.8g, sd %.8g, first %.8g, last %.8g",
		slices.Min(finite), slices.Max(finite), mean, deviation, values[0], values[len(values)-1])
}

// element spells out the value at a row-major offset, such as "loss[2,0] = 0.25".
func (a array) element(offset int) string {
	value := strconv.FormatFloat(a.Values[offset], 'g', -1, 64)
	if a.Imaginary != nil {
		z := complex(a.Values[offset], a.Imaginary[offset])
		value += fmt.Sprintf("%+gj (magnitude %.8g, phase %.8g)", imag(z), cmplx.Abs(z), cmplx.Phase(z))
	}
	index := make([]string, len(a.Shape))
	for i, n := range slices.Backward(a.Shape) {
		index[i] = strconv.Itoa(offset % n)
		offset /= n
	}
	return a.name + "[" + strings.Join(index, ",") + "] = " + value
}

// complexLast returns the arrays in the order in which their values are written. Records cite the lines of real values
// in files whose complex ones were not read, and this order keeps those lines where they are.
func complexLast(arrays []array) []array {
	reals := slices.DeleteFunc(slices.Clone(arrays), func(a array) bool { return a.Imaginary != nil })
	complexes := slices.DeleteFunc(slices.Clone(arrays), func(a array) bool { return a.Imaginary == nil })
	return append(reals, complexes...)
}

// writeArrays writes the text form of a binary array file: each array's summary, then every value, a line each.
func writeArrays(w io.Writer, arrays []array) error {
	out := bufio.NewWriter(w)
	for _, a := range arrays {
		_, _ = out.WriteString(a.summary() + "\n") // an error stays in the writer
	}
	for _, a := range complexLast(arrays) {
		for i := range a.Values {
			if _, err := out.WriteString(a.element(i) + "\n"); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}
