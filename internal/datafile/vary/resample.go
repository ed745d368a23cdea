package vary

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// fewestResampled is how many rows a table needs to be drawn again.
const fewestResampled = 2 * fewestMeasurements

// timeLike matches the start of a date, a quarter or a time of day.
var timeLike = plaintext.Pattern(`^"?\d+[^\d"]`)

// A place says what becomes of a column when its table's rows are drawn again.
type place int

const (
	// A naming column tells the rows apart, and stays.
	naming place = iota
	// A grouping column is a category by which the table is sorted, and stays.
	grouping
	// A category and a value move with their row.
	category
	value
	// An ordering column makes the table a series, whose rows cannot be drawn again.
	ordering
)

func (t table) placeOf(j int, col column) place {
	if 2*len(col.cells) < len(t.rows) {
		return placeOfText(col.name, t.fields(j))
	}
	switch role, inOrder := col.role(), ordered(col.values()); {
	case inOrder && (role == ids || role == labels):
		return grouping
	case inOrder:
		return ordering
	case role == measurements:
		return value
	}
	return category
}

func placeOfText(name string, fields []string) place {
	distinct := len(slices.Compact(slices.Sorted(slices.Values(fields))))
	isTime := slices.IsSorted(fields) && timeLike().MatchString(fields[0]) && !idName().MatchString(name)
	switch {
	case strings.HasPrefix(fields[0], "[") || strings.HasPrefix(fields[0], "{"):
		return value
	case distinct == len(fields) && (isTime || strings.EqualFold(name, "date")):
		return ordering
	case distinct == len(fields):
		return naming
	case len(slices.Compact(fields)) == distinct:
		return grouping
	}
	return category
}

// resample draws a table's rows again. Ids and the columns by which it is grouped stay where they are.
// A series, a matrix and a table with a column to keep are left alone. A set of relations, which must not repeat a row,
// loses some instead.
func (c *changer) resample(t table, dropped map[*line]bool) {
	cells := t.cells()
	var moving, categories []int
	for j, name := range t.header {
		place := t.placeOf(j, columnOf(cells, j, name))
		if place == ordering || c.keeps(name) {
			return
		}
		if place == category || place == value {
			moving = append(moving, j)
		}
		if place == category || place == grouping {
			categories = append(categories, j)
		}
	}
	isMatrix := len(t.header) >= len(t.rows)
	// An id alone tells the rows apart, and stays. Categories that only do so together are a key, which no two rows may share.
	categories = slices.DeleteFunc(categories, func(j int) bool { return t.unique([]int{j}) })
	switch isKey := len(categories) > 0 && t.unique(categories); {
	case isMatrix || len(moving) == 0:
	case isKey && len(categories) == len(t.header):
		for _, row := range t.rows {
			dropped[row] = c.Float64() < c.Size/2
		}
	case !isKey:
		c.redraw(t, moving, categories)
	}
}

// fields returns a column's texts.
func (t table) fields(j int) []string {
	fields := make([]string, len(t.rows))
	for i, row := range t.rows {
		fields[i] = row.fields[j]
	}
	return fields
}

// key joins some of a row's fields.
func (l *line) key(columns []int) string {
	var key strings.Builder
	for _, j := range columns {
		key.WriteString(l.fields[j])
		key.WriteByte(0)
	}
	return key.String()
}

// unique reports whether no two rows agree in all of some columns.
func (t table) unique(columns []int) bool {
	seed := maphash.MakeSeed()
	seen := map[uint64]bool{}
	for _, row := range t.rows {
		seen[maphash.String(seed, row.key(columns))] = true
	}
	return len(seen) == len(t.rows)
}

// redraw replaces some columns of each row by those of another.
func (c *changer) redraw(t table, moving, categories []int) {
	// An accuracy or an odds ratio moves only if some combinations of categories are favoured over others.
	scores := t.scoresByValue(moving[c.IntN(len(moving))])
	if len(categories) >= 2 && c.IntN(2) == 0 {
		scores = c.scoresByCombination(t, categories)
	}
	drawn := c.drawRows(scores, c.lean())
	for _, j := range moving {
		fields := t.fields(j)
		for i, row := range t.rows {
			// A field with a separator in it needs the quotes of its own row.
			field := fields[drawn[i]]
			if t.quotesInFields || !strings.ContainsAny(field, ",;|\t \"") || strings.HasSuffix(row.gaps[j], `"`) {
				row.fields[j] = field
			}
		}
	}
}

// scoresByValue scores each row by its number in a column, or by its text's place in the alphabet.
func (t table) scoresByValue(column int) []float64 {
	fields := t.fields(column)
	sorted := slices.Sorted(slices.Values(fields))
	scores := make([]float64, len(fields))
	for i, field := range fields {
		rank, _ := slices.BinarySearch(sorted, field)
		scores[i] = float64(rank)
		if one := parseCell(field); one != nil {
			scores[i] = one.was
		}
	}
	return scores
}

// scoresByCombination gives a random score to each combination of values in some columns.
func (c *changer) scoresByCombination(t table, columns []int) []float64 {
	byKey := map[string]float64{}
	scores := make([]float64, len(t.rows))
	for i, row := range t.rows {
		key := row.key(columns)
		if _, ok := byKey[key]; !ok {
			byKey[key] = c.Float64()
		}
		scores[i] = byKey[key]
	}
	return scores
}
