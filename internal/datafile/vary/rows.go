package vary

import (
	"cmp"
	"slices"
)

// changeRows changes a rectangle of numbers, in which a nil cell is something else. name gives each column's.
// A single row is a list, and a symmetric matrix stays symmetric.
func (c *changer) changeRows(rows [][]*cell, name func(column int) string) {
	width := len(rows[0])
	if len(rows) == 1 && name(0) == name(width-1) {
		c.change(column{name: name(0), cells: present(rows[0])})
		return
	}
	// The numbers of a matrix with labelled rows are its last columns.
	offset := width - len(rows)
	isMatrix := offset == 0 || offset == 1
	for j := range width {
		col := columnOf(rows, j, name(j))
		c.change(col)
		// The last column stays, or a regression of it on the others would.
		if c.Mirror && len(rows) > width && j < width-1 && !c.keeps(col.name) {
			col.mirror()
		}
	}
	if !isMatrix && c.Share == 0 {
		for _, col := range ratings(rows, name) {
			c.redrawCells(col)
		}
	}
	if !c.Everything {
		keepBounds(rows, findBounds(rows))
		keepFormulas(rows)
	}
	if isMatrix && isSymmetric(rows, offset) {
		for i := range rows {
			for j := range i {
				rows[i][j+offset].now = rows[j][i+offset].now
			}
		}
	}
	for _, row := range rows {
		keepShares(present(row))
	}
}

// mirror swaps the smallest measurement with the largest, the second smallest with the second largest, and so on.
// A column that is in order stays.
func (col column) mirror() {
	if col.role() != measurements || ordered(col.values()) {
		return
	}
	rising := slices.Clone(col.cells)
	slices.SortStableFunc(rising, func(a, b *cell) int { return cmp.Compare(a.was, b.was) })
	for i, low := range rising[:len(rising)/2] {
		high := rising[len(rising)-1-i]
		lowValue := low.now
		low.set(high.now)
		high.set(lowValue)
	}
}

func columnOf(rows [][]*cell, j int, name string) column {
	col := column{name: name}
	for _, row := range rows {
		if row[j] != nil {
			col.cells = append(col.cells, row[j])
		}
	}
	return col
}

func present(cells []*cell) []*cell {
	return slices.DeleteFunc(slices.Clone(cells), func(c *cell) bool { return c == nil })
}

func isSymmetric(rows [][]*cell, offset int) bool {
	for i := range rows {
		for j := range i {
			if a, b := rows[i][j+offset], rows[j][i+offset]; a == nil || b == nil || a.was != b.was {
				return false
			}
		}
	}
	return true
}
