package filetools

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

type arrayArguments struct {
	Path   string `json:"path"`
	Name   string `json:"name"`
	Slice  string `json:"slice"`
	Offset int    `json:"offset"`
}

func (f Files) arrayTool() toolloop.Tool {
	return newTool(ArrayTool,
		"Statistics of the arrays or columns in a .npy, .npz, HDF5, .csv, .tsv or .json file, or the values of one.", []toolloop.Param{
			pathParam,
			{Name: "name", Type: "string", Description: "One array or column, as the statistics name it."},
			{Name: "slice", Type: "string", Description: `As in NumPy, such as "-5:" or "0, ::10".`},
			offsetParam,
		}, f.inspect)
}

func (f Files) inspect(_ context.Context, args arrayArguments) (toolloop.Result, error) {
	file, err := f.Find(args.Path)
	if err != nil {
		return toolloop.Result{}, err
	}
	arrays, err := file.arrays()
	if err != nil {
		return toolloop.Result{}, err
	}
	// Only a binary file has these lines as its text form.
	number := func(line int) string { return strconv.Itoa(line) + "|" }
	advice := ""
	if file.Kind() != Array {
		number = func(int) string { return "" }
		advice = " These lines were computed: to cite, quote the file itself."
	}
	page := pager{offset: args.Offset, room: f.page() / 2}
	if args.Name == "" && args.Slice == "" {
		for i, a := range arrays {
			if !page.add(func() string { return number(i+1) + a.summary() }) {
				break
			}
		}
		return toolloop.Result{Text: page.result(file.FullName(), "There are no lists of numbers there.").Text + advice}, nil
	}
	a, firstLine, err := findArray(arrays, args.Name)
	if err != nil {
		return toolloop.Result{}, err
	}
	offsets, err := selectOffsets(a.Shape, args.Slice)
	if err != nil {
		return toolloop.Result{}, err
	}
	var selection datafile.Array
	for _, offset := range offsets {
		selection.Values = append(selection.Values, a.Values[offset])
		if a.Imaginary != nil {
			selection.Imaginary = append(selection.Imaginary, a.Imaginary[offset])
		}
		if !page.full {
			page.add(func() string { return number(firstLine+offset) + a.element(offset) })
		}
	}
	return toolloop.Textf("The selection has %s.\n%s%s", describeNumbers(selection), page.result(file.FullName(), "").Text, advice), nil
}

// findArray returns an array, and the line of its first value in what writeArrays writes.
func findArray(arrays []array, name string) (array, int, error) {
	var names []string
	line := len(arrays) + 1
	for _, a := range complexLast(arrays) {
		if a.name == name || a.name == "$."+name || name == "" && len(arrays) == 1 {
			if a.problem != nil {
				return a, 0, unusable("%s", a.summary())
			}
			return a, line, nil
		}
		names = append(names, a.name)
		line += len(a.Values)
	}
	return array{}, 0, unusable("there is no array named %q; %s", name, plaintext.Suggest(name, names))
}

// selectOffsets returns the row-major offsets that a NumPy index selects.
func selectOffsets(shape []int, index string) ([]int, error) {
	var axes []string
	index = strings.Trim(index, "[] ")
	if index != "" {
		axes = strings.Split(index, ",")
	}
	if len(axes) > len(shape) {
		return nil, unusable("the slice has %d axes and the array %d", len(axes), len(shape))
	}
	axes = append(axes, slices.Repeat([]string{":"}, len(shape)-len(axes))...)
	offsets := []int{0}
	for axis, size := range shape {
		start, stop, step, err := parseAxis(axes[axis], size)
		if err != nil {
			return nil, unusable("axis %d of the slice: %v", axis, err)
		}
		var next []int
		for _, offset := range offsets {
			for i := start; i < stop; i += step {
				next = append(next, offset*size+i)
			}
		}
		offsets = next
	}
	return offsets, nil
}

// parseAxis reads one axis of a NumPy index, which is a number or start:stop:step.
func parseAxis(text string, size int) (start, stop, step int, err error) {
	parts, bounds := strings.Split(text, ":"), [3]int{0, size, 1}
	for i, part := range parts {
		part = strings.TrimSpace(part)
		if part == "" && len(parts) > 1 {
			continue
		}
		n, err := strconv.Atoi(part)
		if err != nil || i > 2 || i == 2 && n < 1 {
			return 0, 0, 0, fmt.Errorf("%q is not an index or start:stop:step with a positive step", text)
		}
		if n < 0 {
			n += size
		}
		bounds[i] = n
	}
	if len(parts) > 1 {
		return max(bounds[0], 0), min(bounds[1], size), min(bounds[2], size+1), nil
	}
	if bounds[0] < 0 || bounds[0] >= size {
		return 0, 0, 0, fmt.Errorf("%s is outside its %d values", text, size)
	}
	return bounds[0], bounds[0] + 1, 1, nil
}
