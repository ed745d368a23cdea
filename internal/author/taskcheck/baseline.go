package taskcheck

import (
	"math"
	"strconv"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

const numeral = `(-?\d+(?:\.\d+)?(?:e-?\d+)?)`

var (
	// As in "vs. 26.73", "a baseline accuracy of 0.88" and "0.88 for the baseline".
	afterBaseline  = plaintext.Pattern(`(?i)\b(?:baseline|vs|versus|compared (?:to|with))\b\.?([^\d.,;]{0,40}?)[\s(]` + numeral)
	beforeBaseline = plaintext.Pattern(`(?i)()` + numeral + `%? (?:(?:for|of|by|with) (?:the|a) )?baseline\b`)
	// ownResult turns the sentence back to the claimed result, or to a gap.
	ownResult  = plaintext.Pattern(`(?i)\b(with|by|to|at|on|in|reach\w*|achiev\w*|figure|table)\b`)
	isBaseline = plaintext.Pattern(`(?i)baseline`)
)

// statedBaselines reads the baselines that a sentence gives.
func statedBaselines(text string) (values []float64) {
	for _, m := range append(afterBaseline().FindAllStringSubmatch(text, -1), beforeBaseline().FindAllStringSubmatch(text, -1)...) {
		if x, err := strconv.ParseFloat(m[2], 64); err == nil && !ownResult().MatchString(m[1]) {
			values = append(values, x)
		}
	}
	return values
}

// checkBaselines finds the claims that would be met by doing no better than what the paper compares with.
func (r *inspection) checkBaselines() {
	t := r.task
	for _, c := range t.Claims {
		if len(c.Problems()) > 0 {
			continue // a RECLAIM target that is prose
		}
		meets := func(measure, baseline float64) bool {
			return c.Decide([]claim.Sample{{Measure: measure, Baseline: baseline}}).Met
		}
		switch c.Kind {
		case claim.Magnitude:
			none := map[string]float64{claim.Difference: 0, claim.Ratio: 1}[c.Gap]
			if *c.Value != none && meets(1, 1) {
				r.add(Error, CheckBaseline, narrowingAdvice(*c.Value, none),
					"claim %s (%s) is met when the measure only equals its baseline",
					c.ID, c.Target())
			}
		case claim.PointEstimate, claim.Threshold, claim.Range:
			admit := func(severity Severity, x float64, source string) {
				if !meets(x, 0) {
					return
				}
				fix := "move the bound past the baseline"
				if c.Kind == claim.PointEstimate {
					fix = narrowingAdvice(*c.Value, x)
				}
				r.add(severity, CheckBaseline, fix, "claim %s (%s) is met by the baseline, %s %s",
					c.ID, c.Target(), claim.Format(x), source)
			}
			if c.BaselineValue != nil {
				admit(Error, *c.BaselineValue, "in baseline_value")
				continue
			}
			statement := c.Statement
			if t.Protocol.ScoredByAudit { // The auditor reads the whole description, and the claim has only its target.
				statement = t.Description
			}
			for _, x := range statedBaselines(statement) {
				if c.Value == nil || x != *c.Value {
					admit(Error, x, "in its statement")
				}
			}
			for _, other := range t.Claims {
				if isBaseline().MatchString(other.ID) && !isBaseline().MatchString(c.ID) && other.Kind == claim.PointEstimate {
					admit(Warning, *other.Value, "in the claim "+other.ID)
				}
			}
		}
	}
}

func narrowingAdvice(value, baseline float64) string {
	return "narrow the tolerance to below " + strconv.FormatFloat(math.Abs(value-baseline), 'g', 3, 64) +
		" (abs_tol, with no wider rel_tol), or regenerate both results in a direction claim"
}
