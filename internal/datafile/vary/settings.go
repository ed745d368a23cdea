package vary

import (
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// token matches the parts of JSON, TOML, YAML and INI: a string, a comment, a bracket or mark, or a bare word.
// A colon between digits is part of a word, as in a time.
var token = plaintext.Pattern(`(?s)""".*?"""|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#[^\n]*|[\[\]{},:=\n]|(?:\d:\d|[^\s\[\]{},:="'#])+`)

// A setting is a number, and where it stands in the text.
type setting struct {
	*cell
	start, end int
}

// A group holds the numbers under one key's name, wherever that key occurs. Each list of numbers is a row.
type group struct {
	key  string
	rows [][]*cell
	// list is the list that the last row came from, or 0 if that row is a number by itself.
	list int
	// outer is the list that holds the lists of all the rows, or 0 if there is no such list.
	outer int
}

// settings changes the numbers of a text of keys and values in place, so that its comments and its layout stay.
func (c *changer) settings(text string) string {
	numbers, groups := scanSettings(text)
	added := map[*cell]string{}
	for _, g := range groups {
		if slices.ContainsFunc(g.rows, func(row []*cell) bool { return len(row) != len(g.rows[0]) }) {
			g.rows = [][]*cell{slices.Concat(g.rows...)}
		}
		switch s := asStencil(g.rows); {
		case s == nil || g.outer == 0:
			c.changeRows(g.rows, func(int) string { return g.key })
		case c.Integers && !c.keeps(g.key) && c.chosen():
			lastRow := g.rows[len(g.rows)-1]
			added[lastRow[len(lastRow)-1]] = s.nextRing().afterLastNumber()
		}
	}
	if !c.Everything {
		keepRelations(groups)
	}
	var all []*cell
	for _, n := range numbers {
		all = append(all, n.cell)
	}
	keepShares(all)

	var out strings.Builder
	used := 0
	for _, n := range numbers {
		out.WriteString(text[used:n.start])
		out.WriteString(n.spell(text[n.start:n.end], c.Jitter))
		out.WriteString(added[n.cell])
		used = n.end
	}
	out.WriteString(text[used:])
	return quotedWord().ReplaceAllStringFunc(out.String(), func(word string) string {
		if strings.HasSuffix(word, ":") { // It is a key.
			return word
		}
		return `"` + c.sequence(word[1:len(word)-1]) + `"`
	})
}

// keepRelations keeps what holds between keys. Those that have equally many numbers are treated as the columns of a table.
func keepRelations(groups []*group) {
	tables := map[int][]column{}
	for _, g := range groups {
		col := column{name: g.key, cells: slices.Concat(g.rows...)}
		tables[len(col.cells)] = append(tables[len(col.cells)], col)
	}
	for _, single := range tables[1] {
		// It says how long a list is.
		if n := single.cells[0]; n.whole && n.was > 1 && tables[int(n.was)] != nil {
			n.now = n.was
		}
	}
	for length, columns := range tables {
		rows := make([][]*cell, length)
		for _, col := range columns {
			for i, one := range col.cells {
				rows[i] = append(rows[i], one)
			}
		}
		if length == 1 {
			keepBounds(rows, boundsOfSingles(columns))
			continue
		}
		keepBounds(rows, findBounds(rows))
		keepFormulas(rows)
	}
}

var quotedWord = plaintext.Pattern(`"[A-Za-z*-]{20,}":?`)

// scanSettings finds the numbers that are values, and groups them by the key that they follow.
func scanSettings(text string) (numbers []setting, groups []*group) {
	tokens := token().FindAllStringIndex(text, -1)
	at := func(i int) string {
		if i < 0 || i >= len(tokens) {
			return "\n"
		}
		return text[tokens[i][0]:tokens[i][1]]
	}
	byKey := map[string]*group{}
	key := ""
	// open holds, for each bracket that is open, the token that opened it if it is a list's, and else 0.
	var open []int
	for i := range tokens {
		switch word, before, after := at(i), at(i-1), at(i+1); {
		case after == ":" || after == "=":
			key = strings.Trim(word, `"'`)
		case word == "[":
			open = append(open, i+1)
		case word == "{":
			open = append(open, 0)
		case word == "]" || word == "}":
			open = open[:max(len(open)-1, 0)]
		case before == "[" && after == "]" && at(i-2) == "\n" && len(open) == 1 && len(tokens) > 4: // It is the name of a TOML table.
		case slices.Contains([]string{":", "=", ",", "[", "-", "\n"}, before) && strings.ContainsRune(",]}\n#", rune(after[0])):
			one := parseCell(word)
			if one == nil {
				continue
			}
			numbers = append(numbers, setting{cell: one, start: tokens[i][0], end: tokens[i][1]})
			if byKey[key] == nil {
				byKey[key] = &group{key: key}
				groups = append(groups, byKey[key])
			}
			byKey[key].add(one, open)
		}
	}
	return numbers, groups
}

// add takes a number that stands within the open brackets.
func (g *group) add(one *cell, open []int) {
	list, outer := 0, 0
	if n := len(open); n > 0 {
		list = open[n-1]
	}
	if n := len(open); n > 1 && list != 0 && (len(g.rows) == 0 || open[n-2] == g.outer) {
		outer = open[n-2]
	}
	g.outer = outer
	if list == 0 || list != g.list {
		g.rows = append(g.rows, nil)
	}
	g.list = list
	g.rows[len(g.rows)-1] = append(g.rows[len(g.rows)-1], one)
}
