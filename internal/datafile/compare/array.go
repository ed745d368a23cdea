package compare

import (
	"fmt"
	"slices"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// An arrayPart is an array of NumPy or HDF5. A value's row is its index, and its column is 1 for an imaginary part.
type arrayPart struct {
	name  string
	shape []int
	span
}

func (d *Document) addNPY(name string, data []byte) error {
	array, err := datafile.ComplexNPY(data)
	if err == nil {
		d.addArray(name, array)
	}
	return err
}

func (d *Document) addArray(name string, array *datafile.Array) {
	p := &arrayPart{name: name, shape: array.Shape, span: span{first: len(d.values)}}
	d.parts = append(d.parts, p)
	v := value{group: d.newGroup(true), role: roleOf(name), isSingle: array.Element.Kind == 'f' && array.Element.Size < 8}
	if len(array.Values) > 1 { // An array called "time" is an axis.
		v.role = isResult
	}
	bits := 64
	if v.isSingle {
		bits = 32
	}
	d.groups[v.group].hasFull = true
	d.values = slices.Grow(d.values, len(array.Values)+len(array.Imaginary))
	for column, numbers := range [][]float64{array.Values, array.Imaginary} {
		for i, x := range numbers {
			v.Printed, v.row, v.column = datafile.Shortest(x, bits), int32(i), int32(column)
			d.add(v)
		}
	}
	p.end = len(d.values)
}

func (p *arrayPart) key() string { return "array " + p.name }

func (p *arrayPart) names(value) (row, column string) { return "", p.name }

func (p *arrayPart) where(v value) string {
	index, rest := make([]int, len(p.shape)), int(v.row)
	for i, size := range slices.Backward(p.shape) {
		index[i], rest = rest%size, rest/size
	}
	text := plaintext.Line(p.name, 60) + fmt.Sprint(index)
	if v.column == 1 {
		return "the imaginary part of " + text
	}
	return text
}

func (p *arrayPart) align(other part, a *alignment) {
	q := other.(*arrayPart)
	if !slices.Equal(p.shape, q.shape) {
		where := "its shape"
		if p.name != "" {
			where = "the shape of " + quote(p.name)
		}
		a.note(claim.CauseMiss, where, fmt.Sprint(p.shape), fmt.Sprint(q.shape))
		return
	}
	a.pairSpans(p.span, q.span)
}
