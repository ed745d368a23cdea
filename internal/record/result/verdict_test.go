package result

import (
	"fmt"
	"slices"
	"testing"

	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

func TestVerdicts(t *testing.T) {
	weighted := func(weight float64, met bool) GradedClaim {
		return GradedClaim{Claim: claim.Claim{Weight: weight}, Outcome: claim.Outcome{Met: met}}
	}
	// The first leaf fails, and the others pass.
	tree := func(by string, weights ...float64) *rubric.Graded {
		root, verdicts := &rubric.Node{}, map[string]rubric.Verdict{}
		for i, w := range weights {
			root.Children = append(root.Children, &rubric.Node{Weight: w})
			verdicts[fmt.Sprint(i+1)] = rubric.Decided(by, i > 0, "")
		}
		return root.Grade(verdicts)
	}
	met, clean := []GradedClaim{weighted(1, true)}, Run{}
	for name, c := range map[string]struct {
		grade Grade
		run   Run
		want  string
	}{
		"all met":                {Grade{Claims: met}, clean, "reproduced 1 1"},
		"a light claim missed":   {Grade{Claims: []GradedClaim{weighted(99, true), weighted(1, false)}}, clean, "partial 0.99 0.99"},
		"none met":               {Grade{Claims: []GradedClaim{weighted(1, false)}}, clean, "not_reproduced 0 0"},
		"a non-zero exit":        {Grade{Claims: met}, Run{ReplayOutcome: ReplayOutcome{ExitCode: 1}}, "partial 1 1"},
		"a timeout":              {Grade{Claims: met}, Run{ReplayOutcome: ReplayOutcome{TimedOut: true}}, "partial 1 1"},
		"nothing to replay":      {Grade{Rubric: tree(rubric.ByJudge, 1, 1)}, Run{Skipped: "no script"}, "unverifiable 0 0"},
		"a high flag":            {Grade{Claims: met, Flags: []Flag{{Severity: High}}}, clean, "disqualified 0 1"},
		"a med flag":             {Grade{Claims: met, Flags: []Flag{{Severity: Medium}}}, clean, "reproduced 1 1"},
		"exactly 0.9, in binary": {Grade{Rubric: tree(rubric.ByCheck, 0.1, 0.1, 0.2, 0.3, 0.3)}, clean, "partial 0.9 0.9"},
		"above 0.9":              {Grade{Rubric: tree(rubric.ByCheck, 9, 91)}, clean, "reproduced 0.91 0.91"},
		"a model's word alone":   {Grade{Rubric: tree(rubric.ByJudge, 0, 1)}, clean, "partial 1 1"},
		"PaperBench":             {Grade{Protocol: task.PaperBench, Rubric: tree(rubric.ByJudge, 0, 1)}, clean, "reproduced 1 1"},
		"PaperBench, no script": {
			Grade{Protocol: task.PaperBench, Rubric: tree(rubric.ByJudge, 1, 1)},
			Run{Skipped: "no script"},
			"partial 0.5 0.5",
		},
		"Code-Dev never runs any": {Grade{Protocol: task.PaperBenchCodeDev, Rubric: tree(rubric.ByJudge, 0, 1)}, clean, "partial 1 1"},
	} {
		if c.grade.Protocol.Name == "" {
			c.grade.Protocol = task.Reprise
		}
		d := c.grade.Decide([]Run{c.run})
		if got := fmt.Sprint(*d.Verdict, " ", *d.Score, *d.RawScore); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func scoredTrial(name string, score float64) Trial {
	return Trial{Task: name, Status: Scored, Score: &score, Verdict: new(map[bool]Verdict{true: Reproduced, false: Partial}[score > Bar])}
}

func TestFaultsAreNotZeros(t *testing.T) {
	trials := []Trial{scoredTrial("a", 0.8)}
	for _, name := range []string{"b", "c", "d"} {
		trials = append(trials, Trial{Task: name, Status: Unscored, Error: &Error{Kind: "sandbox_start"}})
	}
	g := NewDocument("", trials, DefaultKey).Groups[0]
	if *g.MeanScore != 0.8 || g.MeanScoreStrict != 0.2 || g.Scored != 1 || g.Planned != 4 || g.TasksScored != 1 ||
		g.Errors["sandbox_start"] != 3 {
		t.Errorf("got %+v", g)
	}
}

func TestMeansAverageAttemptsThenTasks(t *testing.T) {
	trials := []Trial{scoredTrial("a", 1), scoredTrial("a", 1), scoredTrial("a", 0.4), {Task: "a", Status: Pending}, scoredTrial("b", 0)}
	g := NewDocument("", trials, DefaultKey).Groups[0]
	if *g.MeanScore != 0.4 || g.MeanScoreStrict != 0.3 || *g.ReproducedRate != 0.333333333 || g.ReproducedRateStrict != 0.25 {
		t.Errorf("got %+v", g)
	}
	if copied := NewDocument("", slices.Repeat(trials, 5), DefaultKey).Groups[0]; *copied.MeanScoreCI != *g.MeanScoreCI {
		t.Errorf("copying the runs moved the interval from %v to %v", *g.MeanScoreCI, *copied.MeanScoreCI)
	}
}

func TestAMemoryKillIsNamed(t *testing.T) {
	run := Run{ReplayOutcome: ReplayOutcome{ExitCode: 137, OutOfMemory: true}}
	if got := (&Grade{
		Protocol: task.Reprise,
	}).Decide([]Run{run}).Reasons; !slices.Contains(got, "the replay was killed at its memory limit") {
		t.Errorf("got %q", got)
	}
}
