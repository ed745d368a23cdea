package vary

import (
	"slices"
	"strings"
)

// A line is one line of a table, split so that it can be put together again byte for byte.
type line struct {
	// gaps surround the fields: there is one more of them.
	gaps, fields []string
	// widths are the fields' lengths as they were read, in a line that white space separates.
	widths []int
}

// writeTo keeps the ends of padded fields in their places, for programs that read fixed columns.
func (l *line) writeTo(b *strings.Builder) {
	for i, field := range l.fields {
		gap := l.gaps[i]
		if isPadding := len(gap) > 1 && strings.Trim(gap, " ") == ""; isPadding && l.widths != nil {
			gap = strings.Repeat(" ", max(len(gap)+l.widths[i]-len(field), 1))
		}
		b.WriteString(gap)
		b.WriteString(field)
	}
	b.WriteString(l.gaps[len(l.fields)])
}

// splitLine splits a line at a separator, or at white space if that is 0. Quotes and the padding of a field go with the gaps.
func splitLine(text string, separator byte) *line {
	l := &line{}
	used := 0
	add := func(start, end int) {
		field := strings.Trim(text[start:end], " \t\r\n\"")
		if field == "" && separator == 0 {
			return
		}
		start += strings.Index(text[start:end], field)
		l.gaps = append(l.gaps, text[used:start])
		l.fields = append(l.fields, field)
		if separator == 0 {
			l.widths = append(l.widths, len(field))
		}
		used = start + len(field)
	}
	if trimmed := strings.TrimSpace(text); trimmed != "" && !strings.ContainsRune("#%!>", rune(trimmed[0])) {
		start, quoted := 0, false
		for i := range len(text) {
			quoted = quoted != (text[i] == '"')
			if !quoted && (text[i] == separator || separator == 0 && (text[i] == ' ' || text[i] == '\t')) {
				add(start, i)
				start = i + 1
			}
		}
		add(start, len(text))
	}
	l.gaps = append(l.gaps, text[used:])
	return l
}

// separatorOf returns the separator that most of a text's first lines have, or 0 for white space.
func separatorOf(text string) byte {
	lines := strings.Split(strings.TrimSpace(text[:min(len(text), 1<<16)]), "\n")
	lines = slices.DeleteFunc(lines, func(l string) bool { return strings.HasPrefix(l, "#") || strings.TrimSpace(l) == "" })
	for _, separator := range []byte("\t;|,") {
		with := slices.DeleteFunc(slices.Clone(lines), func(l string) bool { return strings.IndexByte(l, separator) < 0 })
		if 2*len(with) > len(lines) {
			return separator
		}
	}
	return 0
}

// A table is the lines of a text that have its usual number of fields. Titles, comments and other lines are left as they are.
type table struct {
	header []string
	rows   []*line
	// quotesInFields is set if a field holds its own quotes, as a value of JSON does.
	quotesInFields bool
}

func findTable(lines []*line) (t table) {
	counts := map[int]int{}
	width := 0
	for _, l := range lines {
		if n := len(l.fields); n > 0 {
			counts[n]++
			if counts[n] >= counts[width] {
				width = n
			}
		}
	}
	t.rows = slices.DeleteFunc(slices.Clone(lines), func(l *line) bool { return len(l.fields) != width || width == 0 })
	t.header = make([]string, width)
	if len(t.rows) > 1 && isHeader(t.rows[0], t.rows[1]) {
		t.header = t.rows[0].fields
		t.rows = t.rows[1:]
	}
	return t
}

// isHeader reports whether a first line names the columns: it has no number, or none where the next line begins with one,
// or it leaves room for the rows' own names.
func isHeader(first, next *line) bool {
	isNumber := func(field string) bool { return parseCell(field) != nil }
	return !slices.ContainsFunc(first.fields, isNumber) || !isNumber(first.fields[0]) && (first.fields[0] == "" || isNumber(next.fields[0]))
}

func (t table) cells() [][]*cell {
	rows := make([][]*cell, len(t.rows))
	for i, row := range t.rows {
		rows[i] = make([]*cell, len(row.fields))
		for j, field := range row.fields {
			rows[i][j] = parseCell(field)
		}
	}
	return rows
}

// table changes a text of rows and columns, or of plain numbers.
func (c *changer) table(text string) string {
	separator := separatorOf(text)
	var lines []*line
	for one := range strings.Lines(text) {
		lines = append(lines, splitLine(one, separator))
	}
	t := findTable(lines)
	if len(t.rows) == 0 {
		return text
	}
	dropped := map[*line]bool{}
	if c.Resample && len(t.rows) >= fewestResampled {
		c.resample(t, dropped)
	}

	cells := t.cells()
	c.changeRows(cells, func(j int) string { return t.header[j] })
	for i, row := range t.rows {
		for j, one := range cells[i] {
			if one != nil {
				row.fields[j] = one.spell(row.fields[j], c.Jitter)
			} else if !idName().MatchString(t.header[j]) && !c.keeps(t.header[j]) {
				row.fields[j] = c.sequence(row.fields[j])
			}
		}
		if c.Everything && c.Resample && len(t.rows) > 3 && 3*i >= 2*len(t.rows) {
			dropped[row] = true
		}
	}
	var out strings.Builder
	for _, l := range lines {
		if !dropped[l] {
			l.writeTo(&out)
		}
	}
	return out.String()
}
