package paperbenchx

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

func freeze(t *testing.T, files map[string]string) evidence.Tree {
	t.Helper()
	dir, store := t.TempDir(), evidence.NewStore(t.TempDir())
	for name, text := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	snapshot, err := store.Freeze(t.Context(), dir, evidence.Borrowed, nil)
	if err != nil {
		t.Fatal(err)
	}
	return evidence.Tree{Store: store, Snapshot: snapshot}
}

func compileClause(t *testing.T, clause string) (string, error) {
	t.Helper()
	document, err := datafile.JSON([]byte(`{"all": [` + clause + `]}`))
	if err != nil {
		t.Fatal(err)
	}
	return compileCheck(document)
}

func holds(t *testing.T, files evidence.Tree, clause string) bool {
	t.Helper()
	expression, err := compileClause(t, clause)
	if err != nil {
		t.Fatalf("%s: %v", clause, err)
	}
	found, err := codegrade.Checker{Store: files.Store}.Grade(t.Context(), nil,
		&rubric.Node{Check: expression}, []result.Run{{Evidence: files.Snapshot}})
	if err != nil {
		t.Fatal(err)
	}
	return *found.Leaves[""].Score == 1
}

var sample = map[string]string{
	"a.csv": "plane,f,s\nxy,1,-3\nxy,2,-12\nxz,2,5\nxz,3.25,-12\n",
	"b.json": `{"x": {"0": 7, "list": [1, 2, 3], "a.b": "4.5"}, "null": null, "yes": true, "nan": NaN, "rows": [{"k": 1, "v": ` +
		`10}, {"k": "all", "v": 30}]}`,
}

func TestValues(t *testing.T) {
	files := freeze(t, sample)
	const a = `"csv": "a.csv", `
	for value, want := range map[string]float64{
		a + `"col": "s", "agg": "min"`:                                                  -12,
		a + `"col": "s", "agg": "max"`:                                                  5,
		a + `"col": "s", "agg": "mean"`:                                                 -5.5,
		a + `"col": "s", "agg": "ptp"`:                                                  17,
		a + `"col": "s", "agg": "maxabs"`:                                               12,
		a + `"col": "f", "agg": "first"`:                                                1,
		a + `"col": "f", "agg": "last"`:                                                 3.25,
		a + `"col": "s", "agg": "argmin", "arg_col": "f"`:                               2,
		a + `"col": "s", "agg": "argmax", "arg_col": "f"`:                               2,
		a + `"col": "f", "agg": "n_unique"`:                                             3,
		a + `"col": "s", "agg": "n_nonincreasing"`:                                      2,
		a + `"col": "f", "agg": "n_offgrid", "step": 0.5`:                               1,
		a + `"col": "s", "agg": "count", "where": {"plane": "yz"}`:                      0,
		a + `"col": "s", "where": {"plane": "xz", "f": 2.0000005}`:                      5,
		a + `"col": "s", "agg": "count", "range": {"f": [2, null]}`:                     3,
		a + `"col": "f", "where": {"f": {"nearest": {"const": 2.9}}}`:                   3.25,
		a + `"colexpr": "-f**2 + 10**(s/-3) * max(f, 2, 1) - abs(s)/2", "agg": "first"`: 17.5,
		`"json": "b.json", "path": "x.0"`:                                               7,
		`"json": "b.json", "path": "x.list.1"`:                                          2,
		`"json": "b.json", "path": "x.list.-1"`:                                         3,
		`"json": "b.json", "path": ["x", "a.b"]`:                                        4.5,
		`"jsontable": "b.json", "path": "rows", "col": "v", "where": {"k": 1}`:          10,
		`"div": [{"sub": [1, {"neg": 2}]}, {"mul": [2, {"abs": -2}]}]`:                  0.75,
		`"add": [{"min": [1, 2]}, {"max": [3, -4]}]`:                                    4,
	} {
		clause := `{"value": {` + value + `}, "eq": %v, "tol": 1e-9}`
		if !holds(t, files, fmt.Sprintf(clause, want)) || holds(t, files, fmt.Sprintf(clause, want+0.01)) {
			t.Errorf("{%s} is not %v", value, want)
		}
	}
}

func TestClauses(t *testing.T) {
	files := freeze(t, sample)
	finite := func(value string) string { return `{"finite": true, "value": {` + value + `}}` }
	for clause, want := range map[string]bool{
		`{"value": 1, "in": [1, null]}`: true, `{"value": 1, "in": [null, 0.5]}`: false, `{"value": 1, "lt": 1}`: false,
		`{"value": 1, "le": 1}`: true, `{"value": 0, "gt": 0}`: false, `{"value": 0, "ge": 0}`: true,
		finite(`"json": "b.json", "path": "x.0"`): true, finite(`"json": "b.json", "path": "null"`): false,
		finite(`"json": "b.json", "path": "yes"`): false, finite(`"json": "b.json", "path": "nan"`): false,
		finite(`"json": "none.json", "path": "x"`): false, finite(`"div": [1, 0]`): false,
		finite(`"csv": "a.csv", "col": "s"`): false, finite(`"csv": "a.csv", "col": "s", "agg": "count", "where": {"absent": 1}`): false,
		finite(`"csv": "a.csv", "col": "s", "agg": "n_nonincreasing", "where": {"f": 9}`): false,
		`{"any": [` + finite(`"json": "none.json", "path": "x"`) +
			`, {"value": 1, "eq": 1}]}`: true,
		`{"forall": {"over": ["xy", "xz"], "all": [{"value": {"csv": "a.csv", "col": "s", "agg": "min", "where": {"plane": ` +
			`"{V}"}}, "eq": -12}]}}`: true,
		`{"forall": {"over": ["f", "s"], "as": "C", "all": [{"value": {"csv": "a.csv", "col": "{C}", "agg": "min"}, "ge": 0}]}}`: false,
	} {
		if holds(t, files, clause) != want {
			t.Errorf("%s is not %v", clause, want)
		}
	}
	for _, bad := range []string{
		`{"value": 1}`, `{"value": {"pow": [1, 2]}, "eq": 1}`, `{"value": {"sub": [1]}, "eq": 1}`,
		`{"any": []}`, `7`, `{"value": 1, "in": [1]}`,
		finite(`"csv": "a.csv", "colexpr": "__import__('os')"`),
		finite(`"csv": "a.csv", "colexpr": "(f"`), finite(`"csv": "a.csv", "col": "f", "agg": ["min"]`),
	} {
		if _, err := compileClause(t, bad); err == nil {
			t.Errorf("%s compiled", bad)
		}
	}
}

func TestCountsAgreeWithLoops(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		xs := rapid.SliceOfN(rapid.IntRange(-4, 4), 1, 9).Draw(r, "xs")
		rows, falls := "i,x\n", 0
		for i, x := range xs {
			rows += fmt.Sprintf("%d,%g\n", i, float64(x)/4)
			if i > 0 && x <= xs[i-1] {
				falls++
			}
		}
		files := freeze(t, map[string]string{"t.csv": rows})
		for agg, want := range map[string]int{"n_nonincreasing": falls, "n_unique": len(slices.Compact(slices.Sorted(slices.Values(xs))))} {
			if !holds(t, files, fmt.Sprintf(`{"value": {"csv": "t.csv", "col": "x", "agg": %q}, "eq": %d}`, agg, want)) {
				r.Fatalf("%s is not %d", agg, want)
			}
		}
	})
}

func TestReviewTellsOutcomesApart(t *testing.T) {
	for logs, want := range map[string]string{
		`result.json={"status": "scored", "judge_ok": true, "n_judge_errors": 0}`: "",
		`failure.json={"kind": "candidate"}`:                                      "",
		`failure.json={"kind": "infra"}`:                                          Infrastructure,
		`private/harness_failure.json={}`:                                         Infrastructure,
		`result.json={"judge_ok": false}`:                                         Withheld,
		`result.json={"n_judge_errors": 2}`:                                       Withheld,
		`result.json={"status": "dry_run"}`:                                       Withheld,
		`score_withheld.json={}`:                                                  Withheld,
		`publication.json={"status": "no_delivery"}`:                              Withheld,
		`publication.json={"eligible_for_ranking": true, "ranking_score": 0}`:     "",
		`publication.json={"eligible_for_ranking": true, "ranking_score": 0.5}`:   Inconsistent,
		`result.json={"status": {"odd": []}, "judge_ok": []}`:                     "",
	} {
		name, text, _ := strings.Cut(logs, "=")
		if got, err := review(freeze(t, map[string]string{name: text}), new(0.0), nil); err != nil || got.Withheld != want {
			t.Errorf("%s: got %q, %v; want %q", logs, got.Withheld, err, want)
		}
	}
}

func TestLeavesAreReadInBothDialects(t *testing.T) {
	tree := &rubric.Node{
		Children: []*rubric.Node{{ID: "A", Weight: 1, Category: rubric.Modeling}, {ID: "B", Weight: 3, Category: rubric.Validation}},
	}
	for text, want := range map[string][2]float64{
		`{"leaf_results": [{"id": "A", "score": 1}, {"id": "B", "score": 0}]}`:              {0.25, 0.25},
		`[{"leaf_id": "A", "score": 1}, {"leaf_id": "B", "score": 0, "judge_error": true}]`: {0.25, 1},
	} {
		got, err := review(freeze(t, map[string]string{"rubric_results.json": text}), nil, tree)
		if err != nil || got.Rubric.Bounds != want || got.Rubric.CategoryScores()[rubric.Modeling] != 1 {
			t.Errorf("%s: got %+v, %v", text, got.Rubric, err)
		}
	}
}
