package datafile

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

var summaryLabel = regexp.MustCompile(`(?i)^(grand )?(totals?|sum|summe|mean|average|avg|overall|all)\b`)

// findDoubts finds rows that fit the table, but would spoil a mean over it: comments, and totals.
// They stay in the table, since "# params" and "mean" may be what an expression looks for.
func findDoubts(records []Record, rows [][]any) map[int]string {
	doubts := map[int]string{}
	marked := func(r Record) bool { return strings.HasPrefix(r.Cells[0], "#") }
	if slices.ContainsFunc(records, func(r Record) bool { return !marked(r) }) {
		for i, r := range records {
			if marked(r) && !strings.HasSuffix(r.Cells[0], "!") && r.Cells[0] != "#N/A" { // those are a spreadsheet's errors
				doubts[i] = fmt.Sprintf("line %d starts with #, and may be a comment", r.Line)
			}
		}
	}
	const lastRows = 4 // a mean may be followed by a deviation, a minimum and a maximum
	for i := max(len(rows)-lastRows, 2); i < len(rows); i++ {
		if slices.ContainsFunc(records[i].Cells, summaryLabel.MatchString) && isTotalOrMean(records[i], rows[i], rows[:i]) {
			doubts[i] = fmt.Sprintf("line %d is a total or a mean of the rows above it", records[i].Line)
		}
	}
	if len(doubts) == 0 {
		return nil
	}
	return doubts
}

// isTotalOrMean reports whether one of a row's numbers is, as rounded, the sum or the mean of
// its column. A column that does not vary shows no mean.
func isTotalOrMean(written Record, row []any, above [][]any) bool {
	for column, cell := range row {
		x, ok := cell.(float64)
		if !ok {
			continue
		}
		sum, varies := 0.0, false
		for _, r := range above {
			y, isNumber := r[column].(float64)
			sum += y
			varies = varies || y != x
			ok = ok && isNumber
		}
		room := 1e-6 * math.Abs(x)
		if mark := strings.LastIndexAny(written.Cells[column], ".,"); mark >= 0 {
			room += math.Pow10(mark+1-len(written.Cells[column])) / 2
		}
		if ok && varies && (math.Abs(x-sum) <= room || math.Abs(x-sum/float64(len(above))) <= room) {
			return true
		}
	}
	return false
}
