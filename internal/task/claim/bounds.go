package claim

import "math"

// Compared returns the number that decides a claim other than a curve: the measure, or its gap to the baseline.
func (c Claim) Compared(s Sample) float64 {
	if c.Gap == Ratio {
		return s.Measure / s.Baseline
	}
	return s.Measure - s.Baseline
}

// Bounds returns the limits between which Compared meets the claim. An open side is infinite.
func (c Claim) Bounds() (low, high float64) {
	value := orZero(c.Value)
	switch {
	case c.Kind == Range:
		return *c.Min, *c.Max
	case c.Op == ">" || c.Op == ">=":
		return value, math.Inf(1)
	case c.Op != "":
		return math.Inf(-1), value
	}
	return value - c.Tolerance(value), value + c.Tolerance(value)
}

// PointsNeeded returns how many of a curve's points must be within tolerance.
func (c Claim) PointsNeeded() int {
	return max(int(math.Ceil(c.minFraction()*float64(len(c.Reference))-1e-9)), 1)
}
