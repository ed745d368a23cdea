package claim

import (
	"fmt"
	"math"
	"slices"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// keys lists what each kind requires, and what else it may have.
var keys = map[Kind]struct{ required, optional []string }{
	PointEstimate: {[]string{"value"}, []string{"rel_tol", "abs_tol", "baseline_value"}},
	Threshold:     {[]string{"op", "value"}, []string{"baseline_value"}},
	Range:         {[]string{"min", "max"}, []string{"baseline_value"}},
	Direction:     {[]string{"baseline", "op"}, nil},
	Magnitude:     {[]string{"baseline", "gap", "value"}, []string{"rel_tol", "abs_tol"}},
	Curve:         {[]string{"x", "reference"}, []string{"rel_tol", "abs_tol", "min_fraction"}},
	Table:         {[]string{"reference"}, []string{"rel_tol", "abs_tol"}},
	File:          {[]string{"reference"}, []string{"rel_tol", "abs_tol"}},
	Figure:        {[]string{"reference"}, []string{"sign_off_differences"}},
}

// Problems lists what makes the claim undecidable, each with its fix.
func (c Claim) Problems() (problems []string) {
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	choice := func(key, value string, known ...string) {
		if value != "" && !slices.Contains(known, value) {
			add("%s %q is not valid here; %s", key, value, plaintext.Suggest(value, known))
		}
	}
	kinds := []string{"point_estimate", "threshold", "range", "direction", "magnitude", "curve", "table", "file", "figure"}
	allowed, ok := keys[c.Kind]
	if !ok {
		return []string{fmt.Sprintf("kind %q is not a kind of claim; %s", c.Kind, plaintext.Suggest(string(c.Kind), kinds))}
	}
	for _, k := range []struct {
		name   string
		set    bool
		number *float64
	}{
		{name: "baseline", set: c.Baseline != ""}, {name: "x", set: c.X != ""}, {name: "op", set: c.Op != ""},
		{name: "gap", set: c.Gap != ""}, {name: "reference", set: c.Reference != nil || c.ReferenceFile != ""},
		{name: "sign_off_differences", set: c.SignOffDifferences},
		{name: "value", number: c.Value},
		{name: "min", number: c.Min},
		{name: "max", number: c.Max},
		{name: "baseline_value", number: c.BaselineValue},
		{name: "rel_tol", number: c.RelTol}, {name: "abs_tol", number: c.AbsTol}, {name: "min_fraction", number: c.MinFraction},
	} {
		set := k.set || k.number != nil
		required := slices.Contains(allowed.required, k.name)
		switch {
		case required && !set:
			add("a %s claim needs %s; add it", c.Kind, k.name)
		case set && !required && !slices.Contains(allowed.optional, k.name):
			add("a %s claim does not use %s; remove it or change the kind", c.Kind, k.name)
		case k.number != nil && !finite(*k.number):
			add("%s must be a finite number", k.name)
		}
	}
	if c.Kind == Direction {
		choice("op", c.Op, ">", "<")
	} else {
		choice("op", c.Op, ">=", ">", "<=", "<")
	}
	choice("gap", c.Gap, Difference, Ratio)
	choice("aggregate", c.Aggregate, Mean, Median, All)
	choice("unit", c.Unit, Percent, Fraction)
	if orZero(c.RelTol) < 0 || orZero(c.AbsTol) < 0 || orZero(c.ProbeTol) < 0 || !finite(orZero(c.ProbeTol)) {
		add("a tolerance must be a number of 0 or more")
	}
	if c.Weight < 0 || !finite(c.Weight) {
		add("weight must be a number of 0 or more")
	}
	if c.Min != nil && c.Max != nil && *c.Min > *c.Max {
		add("min %s is above max %s; swap them", Format(*c.Min), Format(*c.Max))
	}
	if f := c.minFraction(); f <= 0 || f > 1 {
		add("min_fraction must be above 0 and at most 1; write 90%% as 0.9")
	}
	if c.AbsTol == nil && (c.Kind == PointEstimate || c.Kind == Magnitude) && c.Value != nil && *c.Value == 0 {
		add("a relative tolerance has no width at a value of 0; set abs_tol")
	}
	return problems
}

// Warnings lists what is legal but probably not meant.
func (c Claim) Warnings() (warnings []string) {
	if c.DraftedBy != "" {
		const format = "it is model-drafted, by %s; check it against the paper, then accept it by deleting its drafted_by line"
		warnings = append(warnings, fmt.Sprintf(format, c.DraftedBy))
	}
	if (c.RelTol != nil || c.AbsTol != nil) && orZero(c.RelTol) == 0 && orZero(c.AbsTol) == 0 {
		warnings = append(warnings, "the tolerance has no width, so only rounding error is allowed; widen it unless the result is exact")
	}
	if orZero(c.RelTol) >= 1 {
		warnings = append(warnings, fmt.Sprintf("rel_tol %s means %s, which admits 0; write 5%% as 0.05",
			Format(*c.RelTol), percent(*c.RelTol)))
	}
	if orZero(c.ProbeTol) >= 1 {
		warnings = append(warnings, fmt.Sprintf("probe_tol %s means %s, so few probes can inform; write 5%% as 0.05",
			Format(*c.ProbeTol), percent(*c.ProbeTol)))
	}
	if c.AbsTol == nil && slices.ContainsFunc(c.Reference, func(p Point) bool { return p[1] == 0 }) {
		warnings = append(warnings, "the reference passes through 0, where a relative tolerance has no width; set abs_tol")
	}
	return warnings
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
