package claim

import (
	"strings"
	"testing"
)

func measuresOf(xs ...float64) (samples []Sample) {
	for _, x := range xs {
		samples = append(samples, Sample{Measure: x})
	}
	return samples
}

func TestInformative(t *testing.T) {
	for _, c := range []struct {
		name          string
		claim         Claim
		before, after []float64
		want          bool
	}{
		{"twice the default", Claim{}, []float64{100}, []float64{110}, false},
		{"beyond it", Claim{}, []float64{100}, []float64{110.1}, true},
		{"the claim's own", Claim{AbsTol: new(1.0)}, []float64{100}, []float64{97}, true},
		{"probe_tol is relative, and wins", Claim{AbsTol: new(1.0), ProbeTol: new(0.1)}, []float64{100}, []float64{115}, false},
		{
			"a ratio's tolerance is not the measure's", Claim{Gap: Ratio, Value: new(2.0), AbsTol: new(0.2)}, []float64{0.1},
			[]float64{0.13}, true,
		},
		{"within the spread before", Claim{}, []float64{80, 120}, []float64{130, 130}, false},
		{"within the spread after", Claim{}, []float64{100, 100}, []float64{110, 150}, false},
		{"beyond the spread", Claim{}, []float64{90, 110}, []float64{130, 130}, true},
	} {
		if got := c.claim.Informative(measuresOf(c.before...), measuresOf(c.after...)); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestMiss(t *testing.T) {
	c := Claim{Baseline: "b"}
	one := func(measure, baseline float64) []Sample { return []Sample{{Measure: measure, Baseline: baseline}} }
	for _, row := range []struct {
		got, reference []Sample
		want           string
	}{
		{one(21, 3.1), one(20, 3), ""},
		{one(21.1, 3), one(20, 3), "the measure is 21.1"},
		{one(20, 4), one(20, 3), "the baseline is 4"},
		{one(1e-17, 3), one(0, 3), ""},
		{[]Sample{{Failure: "missing"}}, one(20, 3), "missing"},
	} {
		if got := c.Miss(row.got, one(10, 4), row.reference); !strings.HasPrefix(got, row.want) || (got == "") != (row.want == "") {
			t.Errorf("%v against %v: got %q, want %q", row.got, row.reference, got, row.want)
		}
	}
}

// A curve that stays as it was must fail exactly the probes that are informative.
func TestProbedCurve(t *testing.T) {
	before := []Point{{1, 10}, {2, 10}, {3, 10}, {4, 10}}
	c := Claim{Kind: Curve, Reference: before, MinFraction: new(0.75)}
	after := append([]Point{}, before...)
	for moved := range 4 {
		was, now := []Sample{{Curve: before}}, []Sample{{Curve: after}}
		informative, missed := c.Informative(was, now), c.Miss(was, was, now) != ""
		if informative != (moved > 1) || missed != informative || c.Unchanged(was, now) != (moved == 0) || c.Miss(now, was, now) != "" {
			t.Errorf("with %d points moved: informative %t, missed %t", moved, informative, missed)
		}
		after[moved][1] = 20
	}
}
