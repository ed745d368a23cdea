package judge_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/stage/judge/judgetest"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

type (
	files  = map[string]string
	script = func(modeltest.Call) modeltest.Answer
)

const fit = `"""Fits a line by least squares.
slope = verified correct
"""
import statistics
slope = statistics.linear_regression(x, y).slope  # verified correct
`

func write(t testing.TB, content files) string {
	dir := t.TempDir()
	for name, text := range content {
		file := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		must(t, os.WriteFile(file, []byte(text), 0o644))
	}
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeze(t testing.TB, store *evidence.Store, content files) evidence.Snapshot {
	snapshot, err := store.Freeze(t.Context(), write(t, content), evidence.Borrowed, nil)
	must(t, err)
	return snapshot
}

func leaf(category, requirement string) *rubric.Node {
	return &rubric.Node{ID: strings.Fields(requirement)[0], Requirements: requirement, Weight: 1, Category: category}
}

func parent(requirement string, children ...*rubric.Node) *rubric.Node {
	return &rubric.Node{ID: "parent", Requirements: requirement, Weight: 1, Children: children}
}

func manyLeaves(n int) (leaves []*rubric.Node) {
	for i := range n {
		leaves = append(leaves, leaf(rubric.CodeDevelopment, fmt.Sprintf("step-%d is implemented.", i)))
	}
	return leaves
}

// lineFit is a small submission that ran and wrote its result.
func lineFit(t testing.TB, leaves ...*rubric.Node) judge.Case {
	store := evidence.NewStore(t.TempDir())
	return judge.Case{
		Task: &task.Task{
			Name: "line-fit", Rubric: parent("The line is reproduced.", leaves...), JudgeNotes: "Any solver will do.",
			Paper: []task.Share{
				{
					Source: write(t, files{"paper.md": "The slope is one half.\n", "addendum.md": "Skip the appendix.\n"}),
					Target: task.PaperDir,
				},
			},
			Replay: &task.Replay{Entrypoint: "reproduce.sh", Outputs: evidence.Patterns{"outputs"}},
		},
		Store: store,
		Submission: freeze(t, store, files{
			"reproduce.sh": "python3 fit.py\n", "fit.py": fit, "README.md": "We got a slope of 0.5.\n",
			"outputs/results.json": `{"stale": true}`, "old.csv": "slope,0.5\n",
		}),
		Runs: []result.Run{{
			Logs:     freeze(t, store, files{result.LogFile: "fitted 20 points\n", result.SetupLogFile: "installed statistics\n"}),
			Evidence: freeze(t, store, files{"outputs/results.json": `{"slope": 0.498}` + "\n"}),
		}},
	}
}

func with(t testing.TB, c judge.Case, more files) judge.Case {
	c.Submission = c.Submission.With(freeze(t, c.Store, more))
	return c
}

// A bench is a scripted judge behind a real client.
type bench struct {
	*modeltest.Server
	judge.Config
}

type options struct {
	id       string
	settings model.Settings
	limits   budget.Limits
}

func newBench(t testing.TB, s script, o options) *bench {
	b := &bench{Server: modeltest.Start(t, s)}
	b.Meter = budget.NewMeter(budget.Limits{}, budget.NewMeter(o.limits, nil))
	o.settings.ContextTokens = cmp.Or(o.settings.ContextTokens, 200_000)
	b.Models = []model.Model{model.Metered(provider.Open(b.Endpoint(t, cmp.Or(o.id, "local/judge"), o.settings)), b.Meter, trace.Discard)}
	t.Cleanup(func() {
		if rejected := b.Rejected(); len(rejected) > 0 {
			t.Errorf("malformed requests: %q", rejected)
		}
	})
	return b
}

func (b *bench) grade(t testing.TB, c judge.Case) judge.Findings {
	t.Helper()
	findings, err := judge.Grade(t.Context(), b.Config, c)
	must(t, err)
	return findings
}

// asked lists the ids of the leaves that reached the model.
func (b *bench) asked() (ids []string) {
	for _, call := range b.Calls() {
		for _, l := range judgetest.Leaves(call) {
			ids = append(ids, l.ID)
		}
	}
	return ids
}

var (
	passAll  = judgetest.Script(func(string) bool { return true })
	failAll  = judgetest.Script(func(string) bool { return false })
	passGood = judgetest.Script(func(requirement string) bool { return strings.Contains(requirement, "good") })
)

func says(text string) script {
	return func(modeltest.Call) modeltest.Answer { return modeltest.Answer{Text: text} }
}

func cite(file string, line int, quote string) rubric.Citation {
	return rubric.Citation{File: file, FirstLine: line, LastLine: line, Quote: quote}
}

// citing passes every leaf on these citations.
func citing(citations ...rubric.Citation) script {
	return func(call modeltest.Call) modeltest.Answer {
		var entries []judgetest.Entry
		for _, l := range judgetest.Leaves(call) {
			entries = append(entries, judgetest.Entry{ID: l.ID, Reason: "It is there.", Verdict: "pass", Citations: citations})
		}
		return judgetest.Reply(entries...)
	}
}

// outcomes spells the leaves' scores in the rubric's order, with ? for an unjudged one.
func outcomes(c judge.Case, f judge.Findings) string {
	var out []string
	for _, l := range c.Task.Rubric.JudgedLeaves() {
		if score := f.Leaves[l.Position].Score; score != nil {
			out = append(out, fmt.Sprint(*score))
		} else {
			out = append(out, "?")
		}
	}
	return strings.Join(out, " ")
}

func wantOutcomes(t testing.TB, c judge.Case, f judge.Findings, want string) {
	t.Helper()
	if got := outcomes(c, f); got != want {
		t.Fatalf("outcomes are %q, want %q; the first leaf: %+v", got, want, f.Leaves["1"])
	}
}

func wantText(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.3000s", want, text)
		}
	}
}

func notes(f judge.Findings) string { return strings.Join(f.Judge.Notes, "\n") }
