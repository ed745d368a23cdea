// Package compare holds a regenerated result file against a reference, number by number.
//
// A file is parsed into a Document: its numbers, and the parts (tables, texts, trees, arrays) that say where each stands.
// align pairs the reference's numbers with those of one run, and Diff weighs the pairs of all runs.
package compare

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/table"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

// MaxFileBytes is the largest file that is compared, packed or unpacked.
const MaxFileBytes = 64 << 20

// A Document is a parsed result file.
type Document struct {
	values []value
	parts  []part
	groups []group
	// isTable is set for a claim of the kind table, whose reference may have been typed from a paper.
	isTable bool
	// isNotebook is set for a notebook, whose outputs hold what its surroundings printed too.
	isNotebook bool
	// pictures counts the images of a notebook, which are not compared.
	pictures int
}

// A value is one number of a document. Its part knows what row and column mean.
type value struct {
	datafile.Printed
	part, row, column, group int32
	role                     role
	// bound is '<' or '>' for a number such as <0.001.
	bound byte
	// isSingle is set for a number that is stored as a float of 32 bits or fewer.
	isSingle bool
}

// A group is numbers that one statement printed: a column, a list, or one place in a line that recurs.
type group struct {
	count int
	// finest is the lowest Place among them, and largest their greatest size.
	finest  int16
	largest float64
	// isSeries is set if they measure one quantity, and so share a scale.
	isSeries bool
	// hasFull is set if one has all the digits of a float, and isPadded if one ends in a zero that could have been left out.
	hasFull, isPadded bool
}

// A part is a piece of a document with a structure of its own.
type part interface {
	// key says which part of another document is the same one.
	key() string
	// where describes a value's place for a reader, and names returns the labels of its row and its column.
	where(v value) string
	names(v value) (row, column string)
	// align pairs the part's numbers with those of a part that has the same key.
	align(other part, a *alignment)
}

// Parse reads a result file. Its name gives the format, so a regenerated file is best read under its reference's name.
func Parse(name string, data []byte) (*Document, error) {
	name, data, err := unpack(name, data)
	if err != nil {
		return nil, err
	}
	d := &Document{}
	switch extension := strings.ToLower(path.Ext(name)); {
	case extension == ".npy":
		err = d.addNPY("", data)
	case extension == ".npz":
		err = d.addArchive(data)
	case hdf5Formats[extension]:
		err = d.addHDF5(data)
	case extension == ".ipynb":
		err = d.addNotebook(data)
	case extension == ".json" || extension == ".jsonl" || extension == ".ndjson":
		err = d.addJSON(data)
	case table.FormatOf(name, data) != table.Text:
		err = d.addTables(name, data)
	default:
		err = d.addPlain(data)
	}
	if err == nil && d.isFull() {
		err = errTooManyNumbers
	}
	return d, err
}

// parseTables reads only the tables of a file, for a claim of the kind table.
func parseTables(name string, data []byte) (*Document, error) {
	name, data, err := unpack(name, data)
	if err != nil {
		return nil, err
	}
	f, err := table.Read(name, data)
	if err != nil {
		return nil, err
	}
	if len(f.Tables) == 0 {
		return nil, table.ErrNone
	}
	d := &Document{isTable: true}
	for i, t := range f.Tables {
		d.addTable(t, tableName(f, i))
	}
	if d.isFull() {
		return nil, errTooManyNumbers
	}
	return d, nil
}

var errTooManyNumbers = fmt.Errorf("it holds more than %d numbers; write a smaller summary", datafile.MaxValues)

func (d *Document) isFull() bool { return len(d.values) > datafile.MaxValues }

// unpack undoes gzip, and refuses an empty file.
func unpack(name string, data []byte) (string, []byte, error) {
	if inner, ok := strings.CutSuffix(name, ".gz"); ok {
		r, err := datafile.Gunzip(bytes.NewReader(data))
		if err == nil {
			data, err = readLimited(r, MaxFileBytes)
		}
		if err != nil {
			return "", nil, err
		}
		name = inner
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return "", nil, errors.New("it is empty")
	}
	return name, data, nil
}

func readLimited(r io.Reader, room int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(room)+1))
	if len(data) > room {
		return nil, fmt.Errorf("it unpacks to more than %d MiB; write a smaller summary", MaxFileBytes>>20)
	}
	return data, err
}

// Numbers counts the numbers that are results, and not timings or the like.
func (d *Document) Numbers() (n int) {
	for _, v := range d.values {
		if v.role != incidental {
			n++
		}
	}
	return n
}

func (d *Document) newGroup(isSeries bool) int32 {
	d.groups = append(d.groups, group{isSeries: isSeries, finest: math.MaxInt16})
	return int32(len(d.groups) - 1)
}

// add adds a number to the part that was added last.
func (d *Document) add(v value) {
	if d.isFull() {
		return
	}
	v.part = int32(len(d.parts) - 1)
	d.values = append(d.values, v)
	if !isFinite(v.Value) {
		return
	}
	g := &d.groups[v.group]
	g.count++
	g.finest = min(g.finest, v.Place)
	g.largest = max(g.largest, math.Abs(v.Value))
	g.hasFull = g.hasFull || isFull(v)
	g.isPadded = g.isPadded || isPadded(v)
}

func (d *Document) where(i int) string { return d.parts[d.values[i].part].where(d.values[i]) }

func (d *Document) addTables(name string, data []byte) error {
	f, err := table.ReadMarked(name, data)
	if err != nil && table.FormatOf(name, data) == table.Delimited { // such as a log that is called .csv
		return d.addPlain(data)
	}
	if err != nil {
		return err
	}
	for i, t := range f.Tables {
		d.addTable(t, tableName(f, i))
	}
	// Only Markdown keeps the lines of its text where they were.
	d.addText(textPlace{hasLines: table.FormatOf(name, data) == table.Markdown}, f.Rest)
	return nil
}

// tableName tells a table from the others of its file.
func tableName(f *table.File, i int) string {
	switch name := f.Tables[i].Name; {
	case len(f.Tables) == 1:
		return ""
	case name != "":
		return fmt.Sprintf("table %d (%s), ", i+1, plaintext.Line(name, 40))
	}
	return fmt.Sprintf("table %d, ", i+1)
}

func (d *Document) addPlain(data []byte) error {
	text, err := plaintext.Text(data)
	if err != nil {
		return err
	}
	d.addText(textPlace{hasLines: true}, string(text))
	return nil
}

var packageCommand = plaintext.Pattern(
	`(?m)^\s*(?:[!%]\s*(?:pip3?|conda|mamba|apt|apt-get|wget|curl|git|nvidia-smi|watermark)\b|sessionInfo\()`)

// addNotebook adds what each cell printed. A cell is known by its source, so others may be added or moved.
func (d *Document) addNotebook(data []byte) error {
	cells, err := datafile.Notebook(data)
	if err != nil {
		return err
	}
	d.isNotebook = true
	for i, c := range cells {
		d.pictures += len(c.Pictures)
		if c.Type == "code" && !packageCommand().MatchString(c.Source) {
			place := textPlace{id: strings.Join(strings.Fields(c.Source), " "), name: fmt.Sprintf("cell %d, ", i+1), hasLines: true}
			d.addText(place, c.Output)
		}
	}
	return nil
}

// addArchive adds the arrays of an .npz file, but for those that hold no numbers.
func (d *Document) addArchive(data []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return errors.New("it is not an .npz archive")
	}
	room := MaxFileBytes
	for _, file := range archive.File {
		r, err := file.Open()
		if err != nil {
			return err
		}
		content, err := readLimited(r, room)
		_ = r.Close()
		if err != nil {
			return err
		}
		room -= len(content)
		if err := d.addNPY(strings.TrimSuffix(file.Name, ".npy"), content); err != nil && !errors.Is(err, datafile.ErrNotNumbers) {
			return fmt.Errorf("%s: %w", plaintext.Line(file.Name, 60), err)
		}
	}
	return nil
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func quote(text string) string { return `"` + plaintext.Line(strings.TrimSpace(text), 80) + `"` }
