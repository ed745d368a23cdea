package vary

import (
	"slices"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A bound is a pair of columns of which one is at most the other in every row, such as a part and its whole.
// A program may rightly count on that, and give nonsense without it.
type bound struct{ low, high int }

// boundReach is how far apart two columns may stand and be taken for a bound. It keeps wide tables quick.
const boundReach = 8

// findBounds leaves out the columns that are in order, which changing a single cell would upset.
func findBounds(rows [][]*cell) (bounds []bound) {
	var free []int
	for j := range rows[0] {
		if !ordered(columnOf(rows, j, "").values()) {
			free = append(free, j)
		}
	}
	for i, j := range free {
		for _, k := range free[max(i-boundReach, 0):i] {
			for _, b := range []bound{{j, k}, {k, j}} {
				if b.holds(rows) {
					bounds = append(bounds, b)
				}
			}
		}
	}
	return bounds
}

func (b bound) holds(rows [][]*cell) bool {
	return !slices.ContainsFunc(rows, func(row []*cell) bool {
		return row[b.low] != nil && row[b.high] != nil && row[b.low].was > row[b.high].was
	})
}

// endName matches the part of a key that says which end of a range it is.
var endName = plaintext.Pattern(`(?i)min(imum)?|max(imum)?|low(er)?|high|upper|start|begin|stop|end|first|last|inner|outer`)

// boundsOfSingles finds the bounds among numbers that stand alone. Any two are in some order, which counts
// only for two whole numbers, since one may be a part of the other, and for the two ends of a range.
func boundsOfSingles(columns []column) (bounds []bound) {
	for j, a := range columns {
		for k := max(j-boundReach, 0); k < min(j+boundReach, len(columns)); k++ {
			b := columns[k]
			areCounts := a.cells[0].whole && b.cells[0].whole && a.role() == parameters && b.role() == parameters
			areEnds := endName().ReplaceAllString(a.name, "") == endName().ReplaceAllString(b.name, "")
			if a.cells[0].was < b.cells[0].was && (areCounts || areEnds) {
				bounds = append(bounds, bound{j, k})
			}
		}
	}
	return bounds
}

// keepBounds puts back as they were the cells whose change has broken a bound.
func keepBounds(rows [][]*cell, bounds []bound) {
	for _, row := range rows {
		// Putting one pair back may break another bound.
		for broken := true; broken; {
			broken = false
			for _, b := range bounds {
				if low, high := row[b.low], row[b.high]; low != nil && high != nil && low.now > high.now {
					low.now = low.was
					high.now = high.was
					broken = true
				}
			}
		}
	}
}
