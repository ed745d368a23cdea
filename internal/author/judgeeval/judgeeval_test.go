package judgeeval

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reprise-eval/reprise/internal/format/native"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/stage/judge/judgetest"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/rubric"
	"github.com/reprise-eval/reprise/suites"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func near(t testing.TB, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-9) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func scripted(t *testing.T, passes func(string) bool) (Runner, *modeltest.Server) {
	server := modeltest.Start(t, judgetest.Script(passes))
	m := provider.Open(server.Endpoint(t, "local/judge", model.Settings{ContextTokens: 200_000}))
	return Runner{Judge: judge.Config{Models: []model.Model{m}}, Scratch: t.TempDir()}, server
}

func bundled(t *testing.T) []Example {
	dirs, _ := filepath.Glob("../../../suites/classics/*/task.toml")
	var classics []*task.Task
	for _, file := range dirs {
		dir, err := filepath.Abs(filepath.Dir(file))
		must(t, err)
		classics = append(classics, native.Load(dir))
	}
	set, err := suites.JudgeEval()
	must(t, err)
	examples, err := Bundled(set, classics)
	must(t, err)
	if len(examples) != 32 {
		t.Fatalf("%d examples", len(examples))
	}
	return examples
}

func TestPublishedLabelsGiveUpstreamsFigures(t *testing.T) {
	data := os.Getenv("REPRISE_TESTDATA")
	if data == "" {
		t.Skip("REPRISE_TESTDATA is not set")
	}
	var expected struct {
		Examples map[string]struct {
			Leaves     int     `json:"leaf_count"`
			CodeLeaves int     `json:"code_dev_leaf_count"`
			Root       float64 `json:"root_score"`
			CodeRoot   float64 `json:"code_dev_score"`
			All        Metrics `json:"metrics_if_judge_passes_every_leaf"`
			Code       Metrics `json:"metrics_if_judge_passes_only_code_development"`
		} `json:"judge_eval"`
	}
	text, err := os.ReadFile(filepath.Join(data, "paperbench", "expected.json"))
	must(t, errors.Join(err, json.Unmarshal(text, &expected)))
	examples, err := Load(filepath.Join(data, "paperbench"))
	must(t, err)
	if len(examples) != 4 || len(expected.Examples) != 4 {
		t.Fatalf("%d examples, %d expected", len(examples), len(expected.Examples))
	}
	for _, e := range examples {
		want := expected.Examples[e.Name]
		got := BaselinesOf(e)
		code := e.CodeDev()
		for _, m := range [][2]Metrics{{*got.PassEverything.Overall, want.All}, {*got.PassByCategory.Overall, want.Code}} {
			near(t, e.Name+" accuracy", m[0].Accuracy, m[1].Accuracy)
			near(t, e.Name+" precision", m[0].Precision, m[1].Precision)
			near(t, e.Name+" recall", m[0].Recall, m[1].Recall)
			near(t, e.Name+" F1", m[0].F1, m[1].F1)
			if m[0].Positives != m[1].Positives || m[0].Negatives != m[1].Negatives || m[0].Samples != m[1].Samples {
				t.Errorf("%s: %+v", e.Name, m)
			}
		}
		near(t, e.Name+" root", *e.Task.Rubric.Grade(e.Labels).Score, want.Root)
		near(t, e.Name+" Code-Dev root", *code.Task.Rubric.Grade(code.Labels).Score, want.CodeRoot)
		near(t, e.Name+" error of passing everything", *got.PassEverything.RootError, 1-want.Root)
		if len(e.Labels) != want.Leaves || len(code.Labels) != want.CodeLeaves || !strings.Contains(e.Problem, "no submission/") {
			t.Errorf("%s: %d leaves, %d of code; %s", e.Name, len(e.Labels), len(code.Labels), e.Problem)
		}
	}
}

func TestScoresByHand(t *testing.T) {
	root := &rubric.Node{}
	labels, verdicts := map[string]rubric.Verdict{}, map[string]rubric.Verdict{}
	for i, weight := range []float64{5, 1, 1, 3} {
		root.Children = append(root.Children, &rubric.Node{Weight: weight, Category: rubric.CodeDevelopment})
		labels[fmt.Sprint(i+1)] = rubric.Decided("", i < 2, "")
		verdicts[fmt.Sprint(i+1)] = rubric.Decided("", i != 2, "")
	}
	o := outcome{Example{Task: &task.Task{Rubric: root}, Labels: labels}, verdicts}
	s := score([]outcome{o})
	near(t, "F1", s.Overall.F1, (4.0/5+2.0/3)/2)
	near(t, "weighted accuracy", s.Weighted.Accuracy, 0.7)
	near(t, "weighted F1", s.Weighted.F1, (12.0/15+2.0/5)/2)
	near(t, "bias", *s.RootBias, 0.3)

	delete(verdicts, "1")
	s = score([]outcome{o})
	near(t, "accuracy without one leaf", s.Overall.Accuracy, 2.0/3)
	near(t, "strict accuracy", s.Strict.Accuracy, 0.5)
	if s.Judged != 3 || s.Leaves != 4 || s.RootError != nil || s.Overall.FalsePasses != 1 {
		t.Errorf("%+v", s)
	}
	s = score([]outcome{{Example: o.Example}})
	if s.Overall != nil || s.Weighted != nil {
		t.Errorf("with nothing judged: %+v", s)
	}
}

func TestMetricsTreatPassAndFailAlike(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var pairs, flipped []pair
		for range rapid.IntRange(1, 12).Draw(r, "n") {
			p := pair{
				weight: rapid.Float64Range(0.01, 1).Draw(r, "weight"),
				judged: true,
				label:  rapid.Bool().Draw(r, "label"),
				pass:   rapid.Bool().Draw(r, "pass"),
			}
			pairs = append(pairs, p)
			flipped = append(flipped, pair{weight: p.weight, judged: true, label: !p.label, pass: !p.pass})
		}
		a, b := measure(pairs, true), measure(flipped, true)
		perfect := !slices.ContainsFunc(pairs, func(p pair) bool { return p.label != p.pass })
		if math.Abs(a.F1-b.F1) > 1e-12 || math.Abs(a.Precision-b.Precision) > 1e-12 || a.F1 < 0 || a.F1 > 1 || (a.F1 == 1) != perfect {
			r.Fatalf("%+v and %+v", a, b)
		}
	})
}

// upstreamLayout has one example as a folder, the same as an archive, and one whose archive was not fetched.
func upstreamLayout(t *testing.T) string {
	leaf := func(id, category string, score int) string {
		return fmt.Sprintf(
			`{"id": %q, "requirements": %[1]q, "weight": 1, "task_category": %q, "score": %d, "valid_score": true, "sub_tasks": []}`,
			id, category, score)
	}
	tree := `{"id": "root", "requirements": "all", "weight": 1, "sub_tasks": [` + leaf("coded", rubric.CodeDevelopment, 1) + "," +
		leaf("ran", rubric.CodeExecution, 1) + "," + leaf("agrees", rubric.ResultAnalysis, 0) + "]}"
	dir := t.TempDir()
	for name, text := range map[string]string{
		"papers/line/config.yaml": "id: line\ntitle: Line\n", "papers/line/rubric.json": tree, "papers/line/paper.md": "A line.\n",
		"papers/line/addendum.md": "None.\n", "papers/line/blacklist.txt": "none\n",
		"judge_eval/line/0/" + labelsFile: tree, "judge_eval/line/1/" + labelsFile: tree, "judge_eval/line/2/" + labelsFile: tree,
		"judge_eval/line/2/submission.tar":          "version https://git-lfs.github.com/spec/v1\n",
		"judge_eval/line/0/submission/fit.py":       "slope = fit(x, y)\n",
		"judge_eval/line/0/submission/old.csv":      "slope,0.5\n",
		"judge_eval/line/0/submission/new.csv":      "slope,0.7\n",
		"judge_eval/line/0/submission/" + logFile:   "fitted a line\n",
		"judge_eval/line/0/submission/" + startFile: "1700000000\n",
	} {
		file := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)))
	}
	example := filepath.Join(dir, "judge_eval/line/0")
	must(t, os.Chtimes(filepath.Join(example, "submission/old.csv"), time.Time{}, time.Unix(1_600_000_000, 0)))
	archive, err := os.Create(filepath.Join(dir, "judge_eval/line/1", archiveFile))
	must(t, err)
	w := tar.NewWriter(archive)
	must(t, errors.Join(w.AddFS(os.DirFS(example)), w.Close(), archive.Close()))
	return dir
}

func TestUpstreamLayout(t *testing.T) {
	examples, err := Load(filepath.Join(upstreamLayout(t), "judge_eval"))
	must(t, err)
	runner, server := scripted(t, func(string) bool { return true })
	estimate, err := runner.Estimate(t.Context(), []model.Info{runner.Judge.Models[0].Info()}, examples)
	must(t, err)
	report, err := runner.Run(t.Context(), examples)
	must(t, err)
	if s := report.Aggregate; s.Judged != 6 || *s.Overall != *report.Baselines.PassEverything.Overall || s.Overall.FalsePasses != 2 {
		t.Errorf("%+v", s)
	}
	near(t, "bias", *report.Aggregate.RootBias, 1.0/3)
	if !strings.Contains(report.Skipped["line/2"], "git lfs pull") || report.Results[1].Misses[0].ID != "agrees" ||
		report.Spent.ModelCalls != 2 || estimate.Calls != 2 {
		t.Errorf("%+v\n%+v", report, estimate)
	}
	for _, call := range server.Calls() {
		for _, want := range []string{
			"regenerated/new.csv (", "submission/old.csv (", "submission/fit.py (", "1|fitted a line", "Only its log can tell",
		} {
			if !strings.Contains(call.Last().Text(), want) {
				t.Errorf("%q is missing from:\n%s", want, call.Last().Text())
			}
		}
	}
	if _, err := Load(t.TempDir()); err == nil {
		t.Error("an empty folder was accepted")
	}
}

func TestCapLeavesAReportWithItsCoverage(t *testing.T) {
	var examples []Example
	for _, e := range bundled(t) {
		examples = append(examples, e.CodeDev())
	}
	runner, _ := scripted(t, func(string) bool { return true })
	runner.Judge.Meter = budget.NewMeter(budget.Limits{Tokens: 15_000}, nil)
	report, err := runner.Run(t.Context(), examples)
	s := report.Aggregate
	if _, capped := errors.AsType[*budget.Exhausted](err); !capped || s.Leaves != 96 || s.Judged == 0 || s.Judged > 48 ||
		report.Error == nil || s.Strict.Accuracy >= s.Overall.Accuracy {
		t.Errorf("%v: %+v", err, s)
	}
}
