package vary

import (
	"math"
	"slices"
)

// A formula says how a column follows from others in every row, as a total or a rate does.
// One honest program reads such a column and another works it out, so it must still follow after the change.
type formula struct {
	column   int
	operands []int
	apply    func(operands []float64) float64
}

const (
	// formulaReach is how far from a column the others may stand. It keeps wide tables quick.
	formulaReach = 8
	// fewestFormulaRows is how many rows must agree with a formula, lest they do so by chance.
	fewestFormulaRows = 4
	// formulaSample is how many rows, from the top, are searched for formulas.
	formulaSample = 200
)

var formulasOfTwo = []func(x []float64) float64{
	sum,
	func(x []float64) float64 { return x[0] - x[1] },
	func(x []float64) float64 { return x[0] * x[1] },
	func(x []float64) float64 { return x[0] / x[1] },
	func(x []float64) float64 { return 100 * x[0] / x[1] },
}

func sum(values []float64) (total float64) {
	for _, x := range values {
		total += x
	}
	return total
}

// possibleFormulas lists the ways in which a column may follow from a run of its neighbours, or from two columns before it.
func possibleFormulas(column, width int) (possible []formula) {
	first := max(column-formulaReach, 0)
	var before, after []int
	for j := column - 1; j >= first; j-- {
		before = append(before, j)
		possible = append(possible, formula{column, before, sum})
	}
	for j := column + 1; j < min(column+formulaReach, width); j++ {
		after = append(after, j)
		possible = append(possible, formula{column, after, sum})
	}
	possible = slices.DeleteFunc(possible, func(f formula) bool { return len(f.operands) < 2 })
	for _, a := range before {
		for _, b := range before {
			for _, apply := range formulasOfTwo {
				if a != b {
					possible = append(possible, formula{column, []int{a, b}, apply})
				}
			}
		}
	}
	return possible
}

// result applies the formula to a row. ok is false if a cell is missing, or the result is not finite.
func (f formula) result(row []*cell, read func(*cell) float64) (x float64, ok bool) {
	operands := make([]float64, len(f.operands))
	for i, j := range f.operands {
		if row[j] == nil {
			return 0, false
		}
		operands[i] = read(row[j])
	}
	x = f.apply(operands)
	return x, row[f.column] != nil && !math.IsInf(x, 0) && !math.IsNaN(x)
}

// holds reports whether the formula gives the column to the digits written, and in enough different values to be no chance.
func (f formula) holds(rows [][]*cell) bool {
	agreeing := map[float64]bool{}
	for _, row := range rows {
		x, ok := f.result(row, func(c *cell) float64 { return c.was })
		if !ok {
			continue
		}
		written := row[f.column]
		slack := 1e-6 * math.Abs(x)
		if written.decimals > 0 {
			slack += 0.5 * math.Pow10(-written.decimals)
		}
		if math.Abs(x-written.was) > slack {
			return false
		}
		agreeing[written.was] = true
	}
	return len(agreeing) >= fewestFormulaRows
}

// mostFormulaColumns is the width beyond which a table is taken for a matrix, which has no derived columns.
const mostFormulaColumns = 200

// keepFormulas works each derived column out again. No column is derived from one that was derived from it.
func keepFormulas(rows [][]*cell) {
	width := len(rows[0])
	if len(rows) < fewestFormulaRows || width > mostFormulaColumns {
		return
	}
	isOperand := make([]bool, width)
	for column := range width {
		if isOperand[column] {
			continue
		}
		possible := possibleFormulas(column, width)
		i := slices.IndexFunc(possible, func(f formula) bool { return f.holds(rows[:min(len(rows), formulaSample)]) })
		if i < 0 {
			continue
		}
		for _, j := range possible[i].operands {
			isOperand[j] = true
		}
		for _, row := range rows {
			if x, ok := possible[i].result(row, func(c *cell) float64 { return c.now }); ok {
				row[column].set(x)
			}
		}
	}
}
