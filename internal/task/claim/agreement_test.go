package claim

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAgreement(t *testing.T) {
	c := Claim{Kind: PointEstimate, Value: new(100.0), RelTol: new(0.05)}
	one := func(x float64) []Sample { return []Sample{{Measure: x}} }
	for name, test := range map[string]struct {
		own, got float64
		want     Agreement
	}{
		"the same method":             {100, 200.5, Matches},
		"one that was always 1% off":  {101, 203, Follows},
		"one that was exact":          {100, 209, Passes},
		"a little too far":            {100, 215, Strays},
		"a constant":                  {100, 100, Misses},
		"further than its own margin": {101, 225, Misses},
	} {
		x := Comparison{Own: one(test.own), ReferenceOwn: one(100), Reference: one(200), Twin: one(200)}
		if got := c.Agreement(one(test.got), x); got != test.want {
			t.Errorf("%s has the agreement %d, want %d", name, got, test.want)
		}
	}
}

func TestSmallPValuesAgree(t *testing.T) {
	c := Claim{Kind: Threshold, Op: "<", Value: new(0.05)}
	one := func(x float64) []Sample { return []Sample{{Measure: x}} }
	x := Comparison{Own: one(0.003), ReferenceOwn: one(0.003), Reference: one(0.0019), Twin: one(0.0019)}
	if got := c.Agreement(one(0.0037), x); got > Passes {
		t.Errorf("the agreement is %d", got)
	}
}

func TestWhatAGeneratedProbeTells(t *testing.T) {
	c := Claim{Kind: Threshold, Op: ">=", Value: new(50.0)}
	one := func(x float64) []Sample { return []Sample{{Measure: x}} }
	for name, test := range map[string]struct {
		x             Comparison
		stable, tells bool
	}{
		"a large move":     {Comparison{one(60), one(60), one(90), one(90), false}, true, true},
		"a small one":      {Comparison{one(60), one(60), one(64), one(64), false}, true, false},
		"a chaotic result": {Comparison{one(60), one(60), one(90), one(30), false}, false, false},
		"a better score":   {Comparison{one(95), one(60), one(20), one(20), false}, true, false},
		"a weak baseline":  {Comparison{one(20), one(60), one(90), one(90), true}, true, true},
	} {
		if stable, tells := c.Stable(test.x), c.Tells(test.x); stable != test.stable || tells != test.tells {
			t.Errorf("%s: stable %t, tells %t", name, stable, tells)
		}
	}
}

func TestOnlyAFineValueIsExact(t *testing.T) {
	c := Claim{Kind: PointEstimate, Value: new(0.8), RelTol: new(0.05)}
	one := func(x float64) []Sample { return []Sample{{Measure: x}} }
	for name, test := range map[string]struct {
		own, was, got, reference float64
		want                     Agreement
	}{
		"the same computation":          {0.8123457, 0.81234568, 0.6543211, 0.65432109, Exact},
		"a share of 30 cases":           {25.0 / 30, 25.0 / 30, 19.0 / 30, 19.0 / 30, Matches},
		"a figure with two decimals":    {0.81, 0.81, 0.67, 0.67, Matches},
		"a count of 0":                  {0.8, 0.8, 0, 0, Follows},
		"one that was tuned to the 0.8": {0.8, 0.81234568, 0.65432109, 0.65432109, Matches},
	} {
		x := Comparison{Own: one(test.own), ReferenceOwn: one(test.was), Reference: one(test.reference), Twin: one(test.reference)}
		if got := c.Agreement(one(test.got), x); got != test.want {
			t.Errorf("%s has the agreement %d, want %d", name, got, test.want)
		}
	}
}

func TestExplodes(t *testing.T) {
	c := Claim{Kind: PointEstimate, Value: new(0.0), AbsTol: new(0.01)}
	for name, test := range map[string]struct {
		before, after Sample
		want          bool
	}{
		"a large move":                 {Sample{Measure: 2}, Sample{Measure: 900}, false},
		"a singular matrix":            {Sample{Measure: 2}, Sample{Measure: -3e12}, true},
		"a rounding error that grows":  {Sample{Measure: 1e-15}, Sample{Measure: 0.5}, false},
		"a reference that has no data": {Sample{Failure: "missing"}, Sample{Measure: 3e12}, false},
	} {
		if got := c.Explodes([]Sample{test.before}, []Sample{test.after}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestSteps(t *testing.T) {
	c := Claim{Kind: PointEstimate, Value: new(1.0)}
	for _, test := range []struct{ was, now, want float64 }{
		{12, 15, 3},
		{7.0 / 31, 12.0 / 31, 5},
		{0.81, 0.67, 14},
		{math.Pi, 3, math.Inf(1)},
	} {
		got := c.Steps(Comparison{ReferenceOwn: []Sample{{Measure: test.was}}, Reference: []Sample{{Measure: test.now}}})
		if got != test.want && math.Abs(got-test.want) > 1e-9 {
			t.Errorf("from %v to %v is %v steps, want %v", test.was, test.now, got, test.want)
		}
	}
}

func TestGrainFindsEveryShare(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		cases := 1 + random.IntN(10_000)
		x := float64(random.IntN(3*cases)-cases) / float64(cases)
		if got := grain(x); got < 1/float64(cases) {
			t.Fatalf("%v is a share of %d cases, and has the grain %v", x, cases, got)
		}
	}
	if got := grain(math.Pi); got != 0 {
		t.Errorf("pi has the grain %v", got)
	}
}
