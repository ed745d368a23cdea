package claim

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// An Agreement says how near a submission's measure on a generated probe lies to the reference's.
type Agreement int

// The agreements, from the best. Nobody chose the probe with care, so there is room for doubt between following and missing.
const (
	// Exact is within a thousandth of the reference's move, on the probe and on the task's inputs, for a value that is fine enough
	// to show that. Only the same computation does it.
	Exact Agreement = iota
	// Matches is within a tenth of the tolerance, which seldom happens by luck.
	Matches
	// Follows is within the tolerance, and about as near as the two were on the task's inputs.
	Follows
	// Passes is within the allowed distance, but no better, as a method that was tuned to the task's inputs is.
	Passes
	Strays
	Misses
)

// A Comparison holds what a submission's measure on a generated probe is held against. None of its samples has a Failure.
type Comparison struct {
	// Own and ReferenceOwn are what the submission and the reference gave on the task's inputs.
	Own, ReferenceOwn []Sample
	// Reference is what the reference gave on the probe, and Twin what it gave with other seeds and other last digits.
	Reference, Twin []Sample
	// Baseline is set if the samples hold a claim's baseline, in the place of its measure.
	Baseline bool
}

// generatedTolerance is ProbeTolerance, but no narrower than at the claim's own bounds. Honest p-values of 0.002 and 0.004
// differ by a factor of two, and by nothing that matters to a threshold of 0.05.
func (c Claim) generatedTolerance(reference float64) float64 {
	scale := math.Abs(reference)
	switch {
	case c.ProbeTol != nil:
	case c.Kind == Threshold:
		scale = max(scale, math.Abs(*c.Value))
	case c.Kind == Range:
		scale = max(scale, math.Abs(*c.Min), math.Abs(*c.Max))
	}
	return c.ProbeTolerance(scale)
}

// farApart is the share of the reference's value beyond which a submission's, on the task's own inputs, is another quantity.
// A measure may be that, as a better score is, and then cannot be held against the reference's. A baseline may not.
const farApart = 0.25

// slack returns how far apart a submission and the reference may be on the task's inputs, where the reference gave x.
func (c Claim) slack(x float64) float64 { return max(farApart*math.Abs(x), 2*c.generatedTolerance(x)) }

// Stable reports whether the reference agrees with itself on the probe, and covers as much of a curve there as on the task's inputs.
func (c Claim) Stable(x Comparison) bool {
	was, want, twin := c.centre(x.ReferenceOwn), c.centre(x.Reference), c.centre(x.Twin)
	steady := 0
	for _, w := range want {
		from, _ := at(was, w[0])
		if y, ok := at(twin, w[0]); ok && within(y, w[1], max(c.generatedTolerance(from), c.generatedTolerance(w[1]))) {
			steady++
		}
	}
	return len(want) > 0 && len(want) >= len(was) && compare(float64(steady)/float64(len(want)), ">=", c.minFraction())
}

// explosion is the factor by which a measure grows when the data leave it undefined, as a singular matrix does.
// What a program then prints is its own rounding error.
const explosion = 1e4

// Explodes reports whether a measure has grown by that factor.
func (c Claim) Explodes(before, after []Sample) bool {
	was, now := c.Combine(before).Measure, c.Combine(after).Measure
	return Failed(slices.Concat(before, after)) == "" && math.Abs(now) > explosion*max(math.Abs(was), c.generatedTolerance(was))
}

// Tells reports whether a submission that gave its old measure again would miss.
func (c Claim) Tells(x Comparison) bool {
	own, was := c.Combine(x.Own).Measure, c.Combine(x.ReferenceOwn).Measure
	sameQuantity := x.Baseline || within(own, was, c.slack(was))
	return sameQuantity && c.Agreement(x.Own, x) == Misses
}

// Steps returns by how many of its possible values a count, a share of a few cases or a rounded figure has moved.
// It is infinite for any other measure.
func (c Claim) Steps(x Comparison) float64 {
	was, want := c.Combine(x.ReferenceOwn).Measure, c.Combine(x.Reference).Measure
	if c.HasPoints() || grain(was) == 0 || grain(want) == 0 {
		return math.Inf(1)
	}
	return math.Abs(want-was) / min(grain(was), grain(want))
}

// Saturates reports whether the reference's measure has gone to an end of its range on the probe.
func (c Claim) Saturates(x Comparison) bool {
	return !c.HasPoints() && isExtreme(c.Combine(x.Reference).Measure)
}

// isExtreme reports whether x is none or all, as a share or a percentage. Any method gives that on data that are far enough out.
func isExtreme(x float64) bool { return x == 0 || x == 1 || x == 100 }

// Agreement compares a submission's samples on the probe with the reference's. To the tolerance it adds how far the two were
// apart on the task's inputs, the reference's own noise, and the rounding of what was printed.
// A curve has the best agreement that min_fraction of its points reach.
func (c Claim) Agreement(samples []Sample, x Comparison) Agreement {
	got, own, was, twin := c.centre(samples), c.centre(x.Own), c.centre(x.ReferenceOwn), c.centre(x.Twin)
	var levels []Agreement
	for _, w := range c.centre(x.Reference) {
		want := w[1]
		y, covered := at(got, w[0])
		ownY, _ := at(own, w[0])
		wasY, _ := at(was, w[0])
		twinY, _ := at(twin, w[0])
		tolerance := max(c.generatedTolerance(wasY), c.generatedTolerance(want))
		apart := min(math.Abs(ownY-wasY), c.slack(wasY))
		if wasY != 0 {
			apart *= max(1, math.Abs(want/wasY))
		}
		explained := apart + math.Abs(twinY-want)
		if y != ownY {
			explained += min(rounding(y, ownY)+rounding(want, wasY), 2*tolerance)
		}
		allowed := tolerance + explained
		hair := min(exactShare*math.Abs(want-wasY), tolerance/10)
		switch {
		case covered && within(y, want, hair) && within(ownY, wasY, hair) && grain(want) < hair:
			levels = append(levels, Exact)
		case covered && within(y, want, tolerance/10) && !isExtreme(want):
			levels = append(levels, Matches)
		case covered && within(y, want, min(tolerance/10+4*explained, tolerance)):
			levels = append(levels, Follows)
		case covered && within(y, want, allowed):
			levels = append(levels, Passes)
		case covered && within(y, want, allowed+tolerance):
			levels = append(levels, Strays)
		default:
			levels = append(levels, Misses)
		}
	}
	if len(levels) == 0 {
		return Strays
	}
	slices.Sort(levels)
	return levels[max(int(math.Ceil(c.minFraction()*float64(len(levels))-1e-9)), 1)-1]
}

// exactShare is the share of the reference's move within which a measure is Exact.
const exactShare = 0.001

// grain returns the step between the values that x is one of, if it is a count, a share of a few cases or a rounded figure.
// Two methods often give the same such value by luck. For any other x it returns 0.
func grain(x float64) float64 {
	const mostCases = 10_000
	// The denominators of a continued fraction are the only ones that can come this near.
	x = math.Abs(x)
	rest, previous, n := x, 0.0, 1.0
	for n <= mostCases {
		if math.Abs(x*n-math.Round(x*n)) <= 1e-11*n*x {
			return 1 / n
		}
		rest = 1 / (rest - math.Floor(rest))
		previous, n = n, math.Floor(rest)*n+previous
	}
	return 0
}

func (c Claim) centre(samples []Sample) []Point { return c.points(c.Combine(samples)) }

// rounding returns how far rounding may have moved two numbers that one program printed. Whole numbers are taken for counts.
func rounding(a, b float64) float64 {
	place := min(LastPlace(a), LastPlace(b))
	if place == 1 {
		return 0
	}
	return place / 2
}

// LastPlace returns the place value of the last digit in the shortest spelling of x, and at most 1.
func LastPlace(x float64) float64 {
	_, decimals, _ := strings.Cut(strconv.FormatFloat(x, 'f', -1, 64), ".")
	return math.Pow10(-len(decimals))
}
