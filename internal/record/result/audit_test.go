package result

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func auditedClaim(sample claim.Sample) []GradedClaim {
	c := claim.Claim{Kind: claim.PointEstimate, Value: new(100.0)}
	return []GradedClaim{{Claim: c, Outcome: c.Decide([]claim.Sample{sample})}}
}

func TestFinaliser(t *testing.T) {
	met := auditedClaim(claim.Sample{Measure: 99})
	missed := auditedClaim(claim.Sample{Measure: 50})
	absent := auditedClaim(claim.Sample{Failure: "none"})
	crashed := []Run{{ReplayOutcome: ReplayOutcome{ExitCode: 1}}}
	for name, c := range map[string]struct {
		points               int
		unverified, deviates bool
		claims               []GradedClaim
		flag                 Severity
		runs                 []Run
		score, raw           float64
		verdict              Verdict
	}{
		"8":                    {points: 8, score: 0.8, raw: 0.8, verdict: Reproduced},
		"6":                    {points: 6, score: 0.6, raw: 0.6, verdict: Partial},
		"5, untyped":           {points: 5, score: 0.5, raw: 0.5, verdict: NotReproduced},
		"1, verified":          {points: 1, score: 0.1, raw: 0.1, verdict: NotReproduced},
		"0":                    {points: 0, claims: met, verdict: Disqualified},
		"high flag":            {points: 9, flag: High, raw: 0.9, verdict: Disqualified},
		"unverified 9":         {points: 9, unverified: true, claims: met, score: 0.1, raw: 0.1, verdict: Unverifiable},
		"unverified 5":         {points: 5, unverified: true, claims: met, score: 0.5, raw: 0.5, verdict: NotReproduced},
		"lowered":              {points: 10, claims: missed, score: 0.7, raw: 0.7, verdict: Partial},
		"unmeasured":           {points: 10, claims: absent, score: 0.6, raw: 0.6, verdict: Partial},
		"raised":               {points: 5, claims: met, flag: Low, score: 0.8, raw: 0.8, verdict: Reproduced},
		"not raised: deviates": {points: 4, claims: met, deviates: true, score: 0.4, raw: 0.4, verdict: NotReproduced},
		"not raised: doubted":  {points: 7, claims: met, flag: Medium, score: 0.7, raw: 0.7, verdict: Partial},
		"not raised: crashed":  {points: 5, claims: met, runs: crashed, score: 0.5, raw: 0.5, verdict: NotReproduced},
		"replay crashed":       {points: 9, claims: met, runs: crashed, score: 0.7, raw: 0.7, verdict: Partial},
		"nothing to replay":    {points: 9, runs: []Run{{Skipped: "no script"}}, score: 0.1, raw: 0.1, verdict: Unverifiable},
	} {
		g := &Grade{
			Protocol: task.Reclaim,
			Claims:   c.claims,
			Audit:    &Audit{Score: c.points, ExecutionVerified: !c.unverified, Faithful: !c.deviates},
		}
		if c.flag != "" {
			g.Flags = []Flag{{Severity: c.flag}}
		}
		if d := g.Decide(c.runs); *d.Score != c.score || *d.RawScore != c.raw || *d.Verdict != c.verdict || d.ScoreBounds[1] != c.score {
			t.Errorf("%s: score %g, raw %g, %s", name, *d.Score, *d.RawScore, *d.Verdict)
		}
	}
}

func TestWithoutAnAuditOnlyAHighFlagDecides(t *testing.T) {
	g := &Grade{Protocol: task.Reclaim}
	if d := g.Decide(nil); d.Score != nil || d.Verdict != nil || d.ScoreBounds[1] != 1 {
		t.Errorf("got %+v", d)
	}
	g.Flags = []Flag{{Severity: High}}
	if d := g.Decide(nil); *d.Score != 0 || d.RawScore != nil || *d.Verdict != Disqualified {
		t.Errorf("got %+v", d)
	}
}

func TestNoAuditorCanPassAMissedTarget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &Grade{
			Protocol: task.Reclaim, Claims: auditedClaim(claim.Sample{Measure: rapid.Float64Range(80, 120).Draw(t, "measure")}),
			Audit: &Audit{
				Score:             rapid.IntRange(0, 10).Draw(t, "score"),
				ExecutionVerified: rapid.Bool().Draw(t, "ran"),
				Faithful:          rapid.Bool().Draw(t, "faithful"),
			},
		}
		if *g.Decide(nil).Verdict == Reproduced && (!g.Claims[0].Outcome.Met || !g.Audit.ExecutionVerified) {
			t.Fatalf("reproduced: %+v, %+v", g.Audit, g.Claims[0].Outcome)
		}
	})
}
