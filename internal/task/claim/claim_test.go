package claim

import (
	"flag"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestDecide(t *testing.T) {
	point := func(value float64, rel, abs *float64) Claim {
		return Claim{Kind: PointEstimate, Value: &value, RelTol: rel, AbsTol: abs}
	}
	threshold := func(op string, value float64) Claim { return Claim{Kind: Threshold, Op: op, Value: &value} }
	gap := func(kind string, value float64, rel *float64) Claim {
		return Claim{Kind: Magnitude, Baseline: "b", Gap: kind, Value: &value, RelTol: rel}
	}
	tenth := 0.1
	for name, c := range map[string]struct {
		claim             Claim
		measure, baseline float64
		met               bool
	}{
		"the default tolerance is 5%":       {point(100, nil, nil), 105, 0, true},
		"just outside it":                   {point(100, nil, nil), 105.001, 0, false},
		"a negative target":                 {point(-2, nil, nil), -2.09, 0, true},
		"the wrong sign":                    {point(-2, nil, nil), 2, 0, false},
		"the edge, in binary":               {point(0.5, new(0.01), nil), 0.505, 0, true},
		"no width, 15th digit":              {point(0.123456789012345, new(0.0), nil), 0.123456789012346, 0, true},
		"no width, 10th digit":              {point(0.1234567890, new(0.0), nil), 0.1234567891, 0, false},
		"abs_tol replaces the default":      {point(100, nil, new(0.1)), 101, 0, false},
		"the wider of two":                  {point(100, new(0.02), new(0.1)), 101, 0, true},
		"zero":                              {point(0, nil, new(1e-20)), 1e-19, 0, false},
		"tiny numbers get no absolute gift": {point(1e-30, nil, nil), 0, 0, false},
		">= includes":                       {threshold(">=", 0.9), 0.9, 0, true},
		"> excludes":                        {threshold(">", 0.9), 0.9, 0, false},
		"> is not won by rounding":          {threshold(">", 0.3), tenth + 0.2, 0, false},
		"<= is not lost to it":              {threshold("<=", 0.3), tenth + 0.2, 0, true},
		"<":                                 {threshold("<", 0), -1e-300, 0, true},
		"a range includes its ends":         {Claim{Kind: Range, Min: new(1.0), Max: new(2.0)}, 2, 0, true},
		"below a range":                     {Claim{Kind: Range, Min: new(1.0), Max: new(2.0)}, 0.999, 0, false},
		"a tie is no direction":             {Claim{Kind: Direction, Baseline: "b", Op: ">"}, 1, 1, false},
		"lower is better":                   {Claim{Kind: Direction, Baseline: "b", Op: "<"}, 1, 2, true},
		"a difference has a sign":           {gap(Difference, 2, nil), 1, 3, false},
		"a difference of near numbers":      {gap(Difference, 0.1, new(0.0)), 1000.1, 1000, true},
		"huge numbers buy no slack":         {gap(Difference, 2, nil), 1e20, 1e20, false},
		"a ratio":                           {gap(Ratio, 2, nil), 6, 3, true},
		"a ratio over zero":                 {gap(Ratio, 2, nil), 6, 0, false},
	} {
		if problems := c.claim.Problems(); len(problems) > 0 {
			t.Errorf("%s: %v", name, problems)
		}
		if got := c.claim.Decide([]Sample{{Measure: c.measure, Baseline: c.baseline}}); got.Met != c.met || *got.Measured != c.measure {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestRepeats(t *testing.T) {
	samples := []Sample{{Measure: 1}, {Measure: 2}, {Measure: 9}}
	for aggregate, want := range map[string]bool{"": false, Mean: false, Median: true, All: false} {
		c := Claim{Kind: Threshold, Op: "<", Value: new(3.0), Aggregate: aggregate}
		if got := c.Decide(samples); got.Met != want || !slices.Equal(got.Samples, []float64{1, 2, 9}) {
			t.Errorf("%q: got %+v", aggregate, got)
		}
		got := c.Decide([]Sample{{Measure: 1}, {Failure: "missing"}})
		if got.Met || got.Measured != nil || got.Reason != "replay 2 of 2: missing" {
			t.Errorf("%q with a failed replay: got %+v", aggregate, got)
		}
	}
}

func TestCurve(t *testing.T) {
	c := Claim{Kind: Curve, Reference: []Point{{0, 1}, {0.5, 2}, {1, 3}, {2, 5}}, MinFraction: new(0.75)}
	decide := func(xs, ys []float64) Outcome {
		curve, err := NewCurve(xs, ys)
		if err != nil {
			t.Fatal(err)
		}
		return c.Decide([]Sample{{Curve: c.OnReference(curve)}})
	}
	if got := decide([]float64{0.9999999999999999, 0}, []float64{3, 1}); !got.Met || *got.Measured != 0.75 ||
		!strings.Contains(got.Reason, "1 lie outside") {
		t.Errorf("unsorted, with a grid that ends a rounding error short: %+v", got)
	}
	if got := decide([]float64{0.5}, []float64{2}); got.Met || *got.Measured != 0.25 {
		t.Errorf("one point must not be extended: %+v", got)
	}
	if got := decide([]float64{-1e12, 0.1}, []float64{2, 2}); *got.Measured != 0 {
		t.Errorf("a huge step must not stretch the ends: %+v", got)
	}
	if _, err := NewCurve([]float64{1, 1}, []float64{2, 3}); err == nil {
		t.Error("two values at one x were accepted")
	}
}

func TestProblems(t *testing.T) {
	for want, c := range map[string]Claim{
		"set abs_tol":          {Kind: PointEstimate, Value: new(0.0)},
		"needs op":             {Kind: Threshold, Value: new(1.0)},
		"does not use rel_tol": {Kind: Range, Min: new(0.0), Max: new(1.0), RelTol: new(0.1)},
		"swap them":            {Kind: Range, Min: new(2.0), Max: new(1.0)},
		`op ">=" is not valid`: {Kind: Direction, Baseline: "b", Op: ">="},
		`"point_estimate"`:     {Kind: "point"},
		"finite":               {Kind: PointEstimate, Value: new(math.NaN())},
	} {
		if got := strings.Join(c.Problems(), "\n"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
	if w := (Claim{Kind: PointEstimate, Value: new(1.0), AbsTol: new(0.0)}).Warnings(); len(w) != 1 {
		t.Errorf("a tolerance of no width gave warnings %v", w)
	}
}

func TestToleranceIsTheSameAtEveryScale(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Float64Range(1, 10).Draw(t, "digits") * math.Pow(10, float64(rapid.IntRange(-200, 200).Draw(t, "exponent")))
		value *= rapid.SampledFrom([]float64{-1, 1}).Draw(t, "sign")
		tolerance := rapid.Float64Range(1e-6, 0.5).Draw(t, "tolerance")
		share := float64(rapid.IntRange(-200, 200).Draw(t, "share")) / 100
		c := Claim{Kind: PointEstimate, Value: &value, RelTol: &tolerance}
		if got := c.Decide([]Sample{{Measure: value * (1 + share*tolerance)}}); got.Met != (math.Abs(share) <= 1) {
			t.Fatalf("%g of the way to the edge: %+v", share, got)
		}
	})
}
