package curate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/author/paper"
	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

// maxPapers is about what a review file can hold, and three times RECLAIM's list.
const maxPapers = 10_000

// mostTitleRows is how far down a table's header is looked for.
const mostTitleRows = 20

var (
	// idColumns name the column or key that holds a paper's id, the best first.
	idColumns = []string{"arxiv_id", "arxiv", "arxiv_url", "custom_id", "id"}
	// Since 2015 an id has five digits after its point, and before that four.
	shortened = regexp.MustCompile(`^((1[5-9]|[2-9]\d)\d\d\.\d{1,4}|\d{3,4}\.\d{1,3}|\d{3}\.\d+)$`)
)

// A cell is what a line of the list says of its paper's id.
type cell struct {
	line int
	text string
}

// ReadList returns the arXiv ids in a file: one on each line, or a column of a table, or a key of JSON Lines.
// Each paper is returned once. It also counts the rows that have no id.
func ReadList(file string) (ids []string, without int, err error) {
	data, err := fields.ReadFile(file)
	if err != nil {
		return nil, 0, err
	}
	cells, err := readCells(string(data))
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", file, err)
	}
	seen := map[string]bool{}
	for _, c := range cells {
		id := strings.ToLower(paper.ArxivID(c.text))
		unversioned, _, _ := strings.Cut(id, "v")
		switch {
		case slices.Contains([]string{"", "null", "none", "nan", "na", "n/a"}, strings.ToLower(c.text)):
			without++
		case shortened.MatchString(c.text), shortened.MatchString(unversioned):
			return nil, 0, fmt.Errorf("%s: line %d: %s has too few digits; a spreadsheet drops zeros unless the column is text",
				file, c.line, c.text)
		case !reclaim.IsID(id):
			return nil, 0, fmt.Errorf("%s: line %d: %q is not an arXiv id such as 2505.11483; a table needs a column named arxiv_id",
				file, c.line, plaintext.Line(c.text, 60))
		case !seen[unversioned]:
			ids = append(ids, id)
			seen[unversioned] = true
		}
	}
	if len(ids) == 0 || len(ids) > maxPapers {
		return nil, 0, fmt.Errorf("%s has %d arXiv ids; it needs from 1 to %d", file, len(ids), maxPapers)
	}
	return ids, without, nil
}

// readCells finds the ids in JSON Lines, a table or a plain list.
func readCells(text string) (cells []cell, err error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return readObjects(text)
	}
	for _, separator := range ",;\t" {
		rows, err := datafile.Records([]byte(text), separator)
		for i, header := range rows[:min(len(rows), mostTitleRows)] {
			if column := idColumn(header.Cells); column >= 0 {
				return readColumn(rows[i+1:], column), err
			} else if paper.ArxivID(header.Cells[0]) != "" {
				break
			}
		}
	}
	for i, line := range strings.Split(text, "\n") {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t,;\"", r) })
		for j, word := range words {
			if word[0] == '#' {
				break
			}
			// What follows an id is a note, unless it is another id.
			if j == 0 || paper.ArxivID(word) != "" {
				cells = append(cells, cell{i + 1, word})
			}
		}
	}
	return cells, nil
}

func idColumn(header []string) int {
	spelt := strings.NewReplacer(" ", "_", "-", "_")
	for _, name := range idColumns {
		column := slices.IndexFunc(header, func(h string) bool { return strings.EqualFold(spelt.Replace(strings.TrimSpace(h)), name) })
		if column >= 0 {
			return column
		}
	}
	return -1
}

func readColumn(rows []datafile.Record, column int) (cells []cell) {
	for _, row := range rows {
		if strings.HasPrefix(strings.TrimSpace(row.Cells[0]), "#") {
			continue
		}
		c := cell{line: row.Line}
		if column < len(row.Cells) {
			c.text = strings.TrimSpace(row.Cells[column])
		}
		cells = append(cells, c)
	}
	return cells
}

func readObjects(text string) (cells []cell, err error) {
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if !gjson.Valid(line) {
			return nil, fmt.Errorf("line %d is not one JSON object", i+1)
		}
		c := cell{line: i + 1}
		if values := gjson.GetMany(line, idColumns...); slices.ContainsFunc(values, gjson.Result.Exists) {
			// A bare number keeps its last zeros only as it is written.
			value := values[slices.IndexFunc(values, gjson.Result.Exists)]
			c.text = strings.TrimSpace(value.Str)
			if value.Type != gjson.String {
				c.text = value.Raw
			}
		}
		cells = append(cells, c)
	}
	return cells, nil
}
