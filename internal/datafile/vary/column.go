package vary

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/report/stats"
)

// A column is a named list of numbers that mean the same kind of thing.
type column struct {
	name  string
	cells []*cell
}

// A role is what a column is for, going by its name and its values.
type role int

const (
	// measurements are changed one by one.
	measurements role = iota
	// parameters are too few to be a sample, so each is changed by itself.
	parameters
	// ids name things, and are never changed.
	ids
	// A grid is evenly spaced, which programs count on.
	grid
	// labels take few values, and get no new ones.
	labels
	// controls steer a method, which another honest method need not use.
	controls
)

// fewestMeasurements is the length at which a list counts as a sample.
const fewestMeasurements = 6

var (
	idName = plaintext.Pattern(`(?i)(^|[^a-z])(ids?|idx|index|key|version|format|code|node|source|target|src|dst|from|to|year|date)$|` +
		`[a-z](?-i:Id|ID)$`)
	controlName = plaintext.Pattern(`(?i)(^|[^a-z])(seeds?|random_state|[ra]?tol(erance)?|eps|precision|digits|dt|steps?|stepsize|` +
		`(max)?iter(ation)?s?|resolution|runs|repeats|reps|replicates|reali[sz]ations|threads|workers|levels)($|[^a-z])`)
)

func (col column) values() []float64 {
	values := make([]float64, len(col.cells))
	for i, c := range col.cells {
		values[i] = c.was
	}
	return values
}

func (col column) whole() bool {
	return !slices.ContainsFunc(col.cells, func(c *cell) bool { return c.was != math.Trunc(c.was) })
}

func (col column) role() role {
	values := col.values()
	switch {
	case idName().MatchString(col.name) && col.whole():
		return ids
	case len(values) >= 3 && evenlySpaced(values):
		return grid
	case len(values) < fewestMeasurements && controlName().MatchString(col.name):
		return controls
	case len(values) < fewestMeasurements:
		return parameters
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(values)))
	span := distinct[len(distinct)-1] - distinct[0] + 1
	numbersThings := col.whole() && math.Abs(distinct[0]) <= 1 && float64(len(distinct)) >= 0.8*span
	if numbersThings || len(distinct) <= min(12, len(values)/3) || len(distinct) >= 3 && evenlySpaced(distinct) {
		return labels
	}
	return measurements
}

// evenlySpaced reports whether values rise or fall by one step, but for their rounding.
func evenlySpaced(values []float64) bool {
	step := (values[len(values)-1] - values[0]) / float64(len(values)-1)
	for i := 1; i < len(values); i++ {
		if math.Abs(values[i]-values[i-1]-step) > 0.01*math.Abs(step) {
			return false
		}
	}
	return step != 0
}

// ordered reports whether values never fall, or never rise.
func ordered(values []float64) bool {
	return slices.IsSorted(values) || slices.IsSortedFunc(values, func(a, b float64) int { return cmp.Compare(b, a) })
}

// change changes a column as its role allows.
func (c *changer) change(col column) {
	if len(col.cells) == 0 || c.keeps(col.name) {
		return
	}
	switch role := col.role(); {
	case role == ids:
	case role == parameters || role == controls && c.Everything || role == grid && c.Everything && c.Resample:
		for _, one := range col.cells {
			c.parameter(one)
		}
	case !c.chosen():
	case role == measurements:
		c.measurements(col)
	case role == grid && c.Everything:
		c.grids++ // Each has a factor of its own, or their ratios would stay.
		for _, one := range col.cells {
			one.set(float64(1+c.grids) * one.was)
		}
	case role == labels && c.Everything:
		for i, j := range c.drawRows(col.values(), c.lean()) {
			col.cells[i].now = col.cells[j].was
		}
	}
	keepShares(col.cells)
}

// parameter moves one number. A fraction stays one, and an integer stays odd, even or a power of two.
func (c *changer) parameter(one *cell) {
	size := math.Abs(one.was)
	factor := math.Exp(c.Size * c.signed())
	if !c.chosen() || one.whole && (!c.Integers || size <= 1 && !c.Everything) {
		return
	}
	if size <= 1 && size*factor >= 1 {
		factor = 1 / factor
	}
	switch n := int64(size); {
	case size == 0 && c.Everything:
		one.set(1)
	case !one.whole:
		one.set(one.was * factor)
	case n < 4:
		one.set(one.was + math.Copysign(1, one.was))
	case n >= 16 && n&(n-1) == 0:
		one.set(one.was / 2)
	default:
		step := 2 * max(math.Round(size*math.Abs(factor-1)/2), 1)
		one.set(math.Copysign(max(size+math.Copysign(step, factor-1), float64(2+n%2)), one.was))
	}
}

// measurements moves each value of a sample by noise of its own, and by a smooth amount that depends on its place and its rank.
// Noise alone would average out, and a common factor is what a wrong method with a correction follows best.
// Smooth data stay smooth, since honest ways to integrate or interpolate them would otherwise disagree.
func (c *changer) measurements(col column) {
	values := col.values()
	spread := 2 * stats.StdDev(values)
	roughness := 3 * roughness(values)
	ranks := ranks(values)
	shift, tilt, bend := c.signed(), c.signed(), c.signed()
	wave, phase := c.signed(), 2*math.Pi*c.Float64()
	fractions := slices.Max(values) <= 1 && slices.Min(values) >= -1
	moved := make([]float64, len(values))
	for i, x := range values {
		reach := math.Abs(x)
		if !c.Wide {
			reach = min(reach, spread)
		}
		place := float64(i) / float64(len(values)-1)
		smooth := 0.6*shift + 0.7*tilt*(2*place-1) + 0.5*bend*(2*ranks[i]-1) + 0.3*wave*math.Sin(2*math.Pi*place+phase)
		noise := min(0.7*c.Size*reach, roughness) * (2*c.Float64() - 1)
		moved[i] = x + max(min(c.Size*reach*smooth+noise, 0.9*math.Abs(x)), -0.9*math.Abs(x))
		if fractions && math.Abs(moved[i]) >= 1 {
			moved[i] = 2*x - moved[i]
		}
	}
	inOrder := ordered(values)
	if inOrder {
		slices.Sort(moved)
		if values[0] > values[len(values)-1] {
			slices.Reverse(moved)
		}
	}
	for i, one := range col.cells {
		one.set(moved[i])
	}
	if inOrder {
		undoIfTied(col.cells)
	}
}

// undoIfTied puts ordered cells back as they were if rounding has made two equal that were not.
func undoIfTied(cells []*cell) {
	for i := 1; i < len(cells); i++ {
		if cells[i].now == cells[i-1].now && cells[i].was != cells[i-1].was {
			for _, one := range cells {
				one.now = one.was
			}
			return
		}
	}
}

// roughness estimates the noise in a series from its second differences.
func roughness(values []float64) float64 {
	sum := 0.0
	for i := 2; i < len(values); i++ {
		d := values[i] - 2*values[i-1] + values[i-2]
		sum += d * d
	}
	return math.Sqrt(sum / float64(6*(len(values)-2)))
}

// ranks returns each value's place among them all, from 0 to 1. Equal values share one.
func ranks(values []float64) []float64 {
	sorted := slices.Sorted(slices.Values(values))
	out := make([]float64, len(values))
	for i, x := range values {
		below, _ := slices.BinarySearch(sorted, x)
		out[i] = float64(below) / float64(max(len(values)-1, 1))
	}
	return out
}

// lean returns how strongly a draw favours high scores, or low ones if it is negative.
// A fair draw from a large table would leave its statistics as they are.
func (c *changer) lean() float64 { return 8 * c.Size * c.signed() }

// drawRows draws as many rows as there are scores, with replacement.
func (c *changer) drawRows(scores []float64, lean float64) []int {
	ends := make([]float64, len(scores))
	total := 0.0
	for i, rank := range ranks(scores) {
		total += math.Exp(lean * rank)
		ends[i] = total
	}
	rows := make([]int, len(scores))
	for i := range rows {
		rows[i], _ = slices.BinarySearch(ends, total*c.Float64())
	}
	return rows
}
