package paperbench

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// shape is a tree's counts, as upstream's classes give them.
type shape struct {
	Nodes         int            `json:"node_count"`
	Leaves        int            `json:"leaf_count"`
	ByCategory    map[string]int `json:"leaves_by_task_category"`
	Depth         int            `json:"depth"`
	CodeDevLeaves int            `json:"code_dev_leaf_count"`
	CodeDevNodes  int            `json:"code_dev_node_count"`
}

type expected struct {
	Papers map[string]struct {
		shape
		Duplicates   []string           `json:"duplicate_ids"`
		OnlyCategory map[string]float64 `json:"score_if_only_this_category_passes"`
		Provided     float64            `json:"score_if_all_pass_with_resources_provided"`
	} `json:"papers"`
	Labels map[string]struct {
		shape
		Passed  int     `json:"passed_leaf_count"`
		Stored  float64 `json:"stored_root_score"`
		Score   float64 `json:"root_score"`
		CodeDev float64 `json:"code_dev_score"`
	} `json:"judge_eval"`
	Runs map[string]struct {
		Paper  string            `json:"paper_id"`
		Leaves int               `json:"leaf_count"`
		Passed int               `json:"passed_leaf_count"`
		Score  float64           `json:"score"`
		Tokens map[string]tokens `json:"token_usage"`
	} `json:"graded_runs"`
}

func published(t *testing.T) (dir string, want expected) {
	if os.Getenv("REPRISE_TESTDATA") == "" {
		t.Skip("REPRISE_TESTDATA is not set")
	}
	dir = filepath.Join(os.Getenv("REPRISE_TESTDATA"), "paperbench")
	data, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if err == nil {
		err = json.Unmarshal(data, &want)
	}
	if err != nil || len(want.Papers)*len(want.Labels)*len(want.Runs) == 0 {
		t.Fatalf("expected.json lacks a section: %v", err)
	}
	return dir, want
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-9) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (want shape) check(t *testing.T, name string, root *rubric.Node) {
	t.Helper()
	pruned := CodeDev(root)
	byCategory := map[string]int{}
	depth := 0
	for _, leaf := range root.Leaves() {
		byCategory[leaf.Category]++
		depth = max(depth, len(leaf.Ancestors))
	}
	got := []int{len(slices.Collect(root.All())), len(root.Leaves()), depth, len(pruned.Leaves()), len(slices.Collect(pruned.All()))}
	if !slices.Equal(got, []int{want.Nodes, want.Leaves, want.Depth, want.CodeDevLeaves, want.CodeDevNodes}) ||
		!maps.Equal(byCategory, want.ByCategory) {
		t.Errorf("%s: got %v %v, want %+v", name, got, byCategory, want)
	}
}

func scoreIf(root *rubric.Node, passes func(i int, leaf rubric.Leaf) bool) float64 {
	verdicts := map[string]rubric.Verdict{}
	for i, leaf := range root.Leaves() {
		verdicts[leaf.Position] = rubric.Decided(rubric.ByJudge, passes(i, leaf), "")
	}
	return *root.Grade(verdicts).Score
}

func passed(tree *rubric.Graded) (n int) {
	for leaf := range tree.Leaves() {
		n += int(*leaf.Score)
	}
	return n
}

func TestPublishedRubrics(t *testing.T) {
	dir, all := published(t)
	tasks := load(t, dir, Options{})
	provided := load(t, dir, Options{ResourcesProvided: true})
	if len(tasks) != len(all.Papers) {
		t.Fatalf("%d papers, want %d", len(tasks), len(all.Papers))
	}
	var runnable []string
	for i, tk := range tasks {
		want := all.Papers[tk.Name]
		want.check(t, tk.Name, tk.Rubric)
		for category, score := range want.OnlyCategory {
			near(t, tk.Name+", "+category, scoreIf(tk.Rubric, func(_ int, l rubric.Leaf) bool { return l.Category == category }), score)
		}
		near(t, tk.Name+" with resources", scoreIf(provided[i].Rubric, func(int, rubric.Leaf) bool { return true }), want.Provided)
		uses, duplicates := map[string]int{}, []string{}
		for n := range tk.Rubric.All() {
			uses[n.ID]++
			if uses[n.ID] == 2 {
				duplicates = append(duplicates, n.ID)
			}
		}
		slices.Sort(duplicates)
		if !slices.Equal(duplicates, want.Duplicates) {
			t.Errorf("%s repeats %v, want %v", tk.Name, duplicates, want.Duplicates)
		}
		if tk.Problems == nil {
			runnable = append(runnable, tk.Name)
		}
		if pointers := strings.Contains(strings.Join(tk.Problems, ""), "git lfs pull"); pointers != (tk.Name == "sapg") {
			t.Errorf("%s has the problems %q", tk.Name, tk.Problems)
		}
	}
	if len(runnable) != 4 || len(load(t, dir, Options{Split: "all"})) != 20 {
		t.Errorf("runnable: %v", runnable)
	}
	for depth, leaves := range map[int]int{1: 1, 2: 6, 3: 21} {
		tk := load(t, filepath.Join(dir, "papers/semantic-self-consistency"), Options{MaxDepth: depth})[0]
		if got := len(tk.Rubric.Leaves()); got != leaves || len(tk.Blacklist) != 0 {
			t.Errorf("depth %d gives %d leaves, want %d; blacklist %v", depth, got, leaves, tk.Blacklist)
		}
	}
}

func TestPublishedLabels(t *testing.T) {
	dir, all := published(t)
	for name, want := range all.Labels {
		data, _ := os.ReadFile(filepath.Join(dir, "judge_eval", name, "grading/expected_result.json"))
		tree, err := ReadGraded(data)
		if err != nil {
			t.Fatal(name, err)
		}
		root, _ := tree.Split()
		want.check(t, name, root)
		near(t, name+" passed", float64(passed(tree)), float64(want.Passed))
		near(t, name, *tree.Score, want.Score)
		near(t, name+" as stored", *tree.Score, want.Stored)
		code := slices.DeleteFunc(slices.Collect(tree.Leaves()), func(l *rubric.Graded) bool {
			return l.Category != rubric.CodeDevelopment
		})
		near(t, name+" Code-Dev", scoreIf(CodeDev(root), func(i int, _ rubric.Leaf) bool { return *code[i].Score == 1 }), want.CodeDev)
	}
}

func TestPublishedRuns(t *testing.T) {
	dir, all := published(t)
	for name, want := range all.Runs {
		file := filepath.Join(dir, "runs", name)
		var sum tokens
		for _, used := range want.Tokens {
			sum.In, sum.Out = sum.In+used.In, sum.Out+used.Out
		}
		for _, path := range []string{file, filepath.Dir(file), filepath.Dir(filepath.Dir(file))} {
			runs := importAll(t, path)
			trial, tree := runs[0].Trial, runs[0].Grade.Rubric
			leaves, _ := countLeaves(tree)
			near(t, path, *trial.Score, want.Score)
			if len(runs) != 1 || trial.Task != want.Paper || trial.Protocol != task.PaperBenchCodeDev || leaves != want.Leaves ||
				passed(tree) != want.Passed ||
				(tokens{*trial.GradingSpent.InputTokens, *trial.GradingSpent.OutputTokens}) != sum || len(trial.Downgrades) > 0 ||
				result.OrEmpty(trial.Judge) != "o3-mini-2025-01-31" || !strings.HasPrefix(trial.Agent, "aisi-basic-agent") {
				t.Errorf("%s gave %+v", path, trial)
			}
		}
	}
	if runs := importAll(t, filepath.Join(dir, "runs")); len(runs) != len(all.Runs) || DetectRuns(filepath.Join(dir, "papers")) {
		t.Errorf("%d runs, want %d", len(runs), len(all.Runs))
	}
}
