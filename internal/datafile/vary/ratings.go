package vary

import (
	"math"
	"slices"
)

// fewestRatings is how many columns must share a scale to be taken for ratings.
const fewestRatings = 3

// ratings returns the columns that hold answers on one scale of whole numbers, as a questionnaire, a test or genotypes do.
// Any of the scale's values is valid in any of their cells. That is not so for a balanced design, or for columns that have
// the same sum in each row, as ranks and dummy variables do.
func ratings(rows [][]*cell, name func(column int) string) (found []column) {
	sums := make([]float64, len(rows))
	for j := range rows[0] {
		col := columnOf(rows, j, name(j))
		if len(col.cells) == 0 || col.role() != labels || !col.whole() || isDesigned(col.values()) {
			continue
		}
		if len(found) > 0 && math.Abs(slices.Max(col.values())-slices.Max(found[0].values())) > 1 {
			continue
		}
		found = append(found, col)
		for i, row := range rows {
			if row[j] != nil {
				sums[i] += row[j].was
			}
		}
	}
	if len(found) < fewestRatings || 2*len(found) <= len(rows[0]) || len(slices.Compact(slices.Sorted(slices.Values(sums)))) <= 2 {
		return nil
	}
	return found
}

// isDesigned reports whether someone chose a column's values: they are in order, or each occurs equally often.
func isDesigned(values []float64) bool {
	counts := map[float64]int{}
	for _, x := range values {
		counts[x]++
	}
	return ordered(values) || !slices.ContainsFunc(values, func(x float64) bool { return counts[x] != counts[values[0]] })
}

// redrawCells gives some cells the value of another in their column, favouring high or low ones.
func (c *changer) redrawCells(col column) {
	if c.keeps(col.name) {
		return
	}
	for i, from := range c.drawRows(col.values(), c.lean()) {
		if c.Float64() < c.Size {
			col.cells[i].now = col.cells[from].was
		}
	}
}
