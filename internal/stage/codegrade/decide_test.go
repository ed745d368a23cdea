package codegrade

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// passingCase has a claim and a check that both hold, a claim for the auditor, and a leaf for the judge.
func passingCase(t *testing.T, protocol task.Protocol) (Checker, Case) {
	checker, run := regenerate(t, map[string]string{"r.json": `{"slope": 0.5}`})
	return checker, Case{
		Protocol: protocol,
		Claims: []claim.Claim{
			{ID: "located", Kind: claim.PointEstimate, Value: new(1.0)},
			{ID: "slope", Kind: claim.PointEstimate, Value: new(0.5), Measure: `json("r.json").slope`},
		},
		Rubric: &rubric.Node{Children: []*rubric.Node{{Claim: "slope"}, {Check: `exists("r.json")`}, {}}},
		Runs:   []result.Run{run},
	}
}

func wantScores(t *testing.T, verdicts map[string]rubric.Verdict, want map[string]float64) {
	t.Helper()
	got := map[string]float64{}
	for position, v := range verdicts {
		got[position] = *v.Score
	}
	if !maps.Equal(got, want) {
		t.Errorf("the leaves scored %v, want %v", got, want)
	}
}

func TestDecideWithoutExperiments(t *testing.T) {
	checker, c := passingCase(t, task.PaperBench)
	c.Examine = func(context.Context, []result.GradedClaim) (Examined, error) {
		return Examined{}, errors.New("this protocol runs no experiments")
	}
	found, err := checker.Decide(t.Context(), c)
	if err != nil || len(found.Claims) != 1 || found.Claims[0].Claim.ID != "slope" || !found.Claims[0].Outcome.Met {
		t.Fatalf("got %+v, %v", found, err)
	}
	wantScores(t, found.Leaves, map[string]float64{"1": 1, "2": 1})
}

func TestExperimentsOverruleClaimsAndChecks(t *testing.T) {
	checker, c := passingCase(t, task.Reprise)
	c.Examine = func(_ context.Context, claims []result.GradedClaim) (Examined, error) {
		if len(claims) != 1 || !claims[0].Outcome.Met {
			t.Fatalf("the claims to examine are %+v", claims)
		}
		typedIn := claims[0]
		typedIn.Outcome.Met = false
		typedIn.Outcome.Reason = "it is typed in"
		return Examined{
			Claims:   []result.GradedClaim{typedIn},
			Copied:   []result.CopiedLeaf{{Position: "2"}},
			Verdicts: map[string]rubric.Verdict{"2": rubric.Decided(rubric.ByCheck, false, "it is a copy")},
		}, nil
	}
	found, err := checker.Decide(t.Context(), c)
	if err != nil || found.Claims[0].Outcome.Met || found.Leaves["1"].Reason != "it is typed in" || len(found.Copied) != 1 {
		t.Fatalf("got %+v, %v", found, err)
	}
	wantScores(t, found.Leaves, map[string]float64{"1": 0, "2": 0})

	pass := rubric.Decided(rubric.ByJudge, true, "")
	judged := map[string]rubric.Verdict{"1": pass, "2": pass, "3": pass}
	wantScores(t, found.Over(judged), map[string]float64{"1": 0, "2": 0, "3": 1})
}

func TestOneBadReplayFailsTheClaimAndTheCheck(t *testing.T) {
	checker, c := passingCase(t, task.PaperBench)
	c.Runs = []result.Run{c.Runs[0], {}, c.Runs[0]}
	found, err := checker.Decide(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	wantScores(t, found.Leaves, map[string]float64{"1": 0, "2": 0})
}

func TestAFaultOfOursIsAnErrorAndNoFail(t *testing.T) {
	broken := errors.New("the sandbox did not start")
	checker, c := passingCase(t, task.Reprise)
	c.Examine = func(context.Context, []result.GradedClaim) (Examined, error) { return Examined{}, broken }
	if _, err := checker.Decide(t.Context(), c); !errors.Is(err, broken) {
		t.Errorf("a failed experiment gave %v", err)
	}
	emptyStore := NewChecker(evidence.NewStore(t.TempDir()), nil)
	if _, err := emptyStore.Decide(t.Context(), c); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a store without the evidence gave %v", err)
	}
}
