package native

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/compare"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// readReference reads the points of a curve claim from a table under tests/.
func readReference(dir, name string, c claim.Claim) ([]claim.Point, error) {
	clean, ok := evidence.CleanPath(name)
	if !ok {
		return nil, errors.New("it must lie under tests/")
	}
	data, err := fields.ReadFile(filepath.Join(dir, "tests", strings.TrimPrefix(clean, "tests/")))
	if err != nil {
		return nil, fmt.Errorf("%w; it must be a file under tests/", err)
	}
	table, err := datafile.CSV(data)
	if err != nil {
		return nil, err
	}
	if len(table.Rows) == 0 {
		return nil, errors.New("it has no points")
	}
	columns, first := table.Columns, 0
	if len(columns) == 3 && slices.Contains([]string{"", "unnamed: 0", "index"}, strings.ToLower(columns[0])) {
		columns = columns[1:]
		first = 1
	}
	if width := len(table.Rows[0]) - first; width != 2 {
		return nil, fmt.Errorf("it has %d columns; it needs two, x and y", width)
	}
	for _, name := range columns {
		if _, err := datafile.Number(name); err == nil && first == 0 && columns[0] != "" {
			return nil, fmt.Errorf("its first row, %q, is neither two names nor two numbers", strings.Join(columns, ","))
		}
	}
	var axes [2][]float64
	for i, row := range table.Rows {
		row = row[first:]
		for axis, cell := range row {
			x, ok := cell.(float64)
			if bad, invalid := cell.(datafile.Invalid); invalid {
				return nil, bad
			} else if !ok {
				return nil, fmt.Errorf("row %d: %q is not a usable number", i+1, fmt.Sprint(cell))
			}
			axes[axis] = append(axes[axis], x)
		}
	}
	if yComesFirst(columns, c) {
		slices.Reverse(axes[:])
	}
	return claim.NewCurve(axes[0], axes[1])
}

// readReferenceFile checks the file under tests/ that a claim compares with, and notes its path and hash in the claim.
func readReferenceFile(dir, name string, c *claim.Claim) error {
	clean, ok := evidence.CleanPath(name)
	if !ok {
		return errors.New("it must lie under tests/")
	}
	if _, err := os.Lstat(filepath.Join(dir, "tests", clean)); err != nil {
		clean = strings.TrimPrefix(clean, "tests/")
	}
	data, err := codegrade.ReadTaskFile(dir, clean)
	if err != nil {
		return fmt.Errorf("%w; it must be a file under tests/", err)
	}
	c.ReferenceFile, c.ReferenceSHA256 = clean, fmt.Sprintf("%x", sha256.Sum256(data))
	if c.Kind != claim.Table && bytes.HasPrefix(data, []byte("%PDF-")) { // Reading it would slow every command that lists tasks.
		return nil
	}
	reference, err := compare.ReadReference(context.Background(), c.Kind, clean, data)
	if err == nil {
		c.Layout = reference.Layout()
	}
	return err
}

// readPaperTables checks the tables of the paper, if the task has them.
func readPaperTables(t *task.Task) {
	if _, err := os.Lstat(filepath.Join(t.Path, "tests", task.PaperTablesFile)); err != nil {
		return
	}
	t.HasPaperTables = true
	data, err := codegrade.ReadTaskFile(t.Path, task.PaperTablesFile)
	if err == nil {
		_, err = compare.ReadPaperTables(data)
	}
	if err != nil {
		t.Problemf("tests/%s: %v", task.PaperTablesFile, err)
	}
}

// yComesFirst reports whether a reference's header puts y before x. Its names are compared with those that the claim's
// expressions look for, and with x and y. Without a header, or any name to go by, x comes first.
func yComesFirst(header []string, c claim.Claim) bool {
	if header == nil {
		return false
	}
	names := func(source, letter string) []string {
		expression, err := codegrade.Compile(source, codegrade.Numbers)
		if err != nil { // It is reported where the claim is read.
			return []string{letter}
		}
		return append(expression.Names, letter)
	}
	xs := names(c.X, "x")
	ys := names(c.Measure, "y")
	// leansToY is positive for a name of the measure alone, and negative for one of x alone.
	leansToY := func(column string) (lean int) {
		same := func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(column)) }
		if slices.ContainsFunc(ys, same) {
			lean++
		}
		if slices.ContainsFunc(xs, same) {
			lean--
		}
		return lean
	}
	return leansToY(header[0]) > leansToY(header[1])
}
