package probe

import (
	"fmt"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func measures(x float64) []claim.Sample { return []claim.Sample{{Measure: x}} }

// probedClaim returns a claim for which the submission and the reference both gave x.
func probedClaim(x float64) *result.GradedClaim {
	return &result.GradedClaim{
		Claim:   claim.Claim{Kind: claim.PointEstimate, Value: &x},
		Samples: measures(x),
		Probing: &result.Probing{Reference: measures(x)},
	}
}

func TestAnExactResultSettlesOnlyIfAllTheDataWereChanged(t *testing.T) {
	for _, partial := range []bool{false, true} {
		c := probedClaim(1.2345678)
		moved := measures(2.3456789)
		c.Probing.Probes = []result.Probed{{
			Changed:   &result.Changed{Partial: partial},
			Reference: moved,
			Twin:      moved,
			Replays:   []result.Reading{{Completed: true, Sample: moved[0]}},
		}}
		if isSettled(c) == partial {
			t.Errorf("after a probe with partial = %t, settled is %t", partial, isSettled(c))
		}
	}
}

func TestAProbeOnWhichAResultSaturatesIsALastResort(t *testing.T) {
	c := probedClaim(20.5)
	parts := openParts([]*result.GradedClaim{c})
	s := newSelection([]recipe{{name: "usual"}, {name: "slight"}})
	gives := map[string]float64{"usual": 100, "slight": 43.21}
	for from := s.promising(parts); from != nil; from = s.promising(parts) {
		k := candidate{from: from}
		k.Changed = result.Changed{Seed: fmt.Sprint(len(s.pool)), Count: 1}
		c.Probing.Probes = append(c.Probing.Probes, result.Probed{Changed: &k.Changed, Reference: measures(gives[from.name])})
		s.add(k, parts)
		s.rank(parts)
	}
	if first, second := s.take(), s.take(); first.from.name != "slight" || second.from.name != "usual" {
		t.Errorf("the best are of %s and %s", first.from.name, second.from.name)
	}
}

func TestTheProbeThatTellsAboutEveryClaimIsChosen(t *testing.T) {
	easy, hard := probedClaim(10), probedClaim(10)
	parts := openParts([]*result.GradedClaim{easy, hard})
	s := newSelection([]recipe{{name: "mild"}, {name: "strong"}})
	var asked []string
	for from := s.promising(parts); from != nil; from = s.promising(parts) {
		asked = append(asked, from.name)
		k := candidate{from: from}
		k.Changed = result.Changed{Seed: fmt.Sprint(len(asked)), Count: 1}
		gives := map[*result.GradedClaim]float64{easy: 40, hard: 10}
		if from.name == "strong" {
			gives[hard] = 40
		}
		for c, x := range gives {
			c.Probing.Probes = append(c.Probing.Probes, result.Probed{Changed: &k.Changed, Reference: measures(x)})
		}
		s.add(k, parts)
		s.rank(parts)
	}
	if best := s.take(); fmt.Sprint(asked) != "[mild mild strong]" || best.from.name != "strong" {
		t.Errorf("after %v the best is of %s", asked, best.from.name)
	}
}
