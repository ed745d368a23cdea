package suites

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/reprise-eval/reprise/internal/format/native"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/task"
)

// A fault rewrites what a pattern matches in a task's outputs, and must fail a leaf.
type fault struct{ leaf, pattern, replacement string }

var scienceFaults = map[string][]fault{
	"breiman-2001": {
		{"weak-trees", `,1,[23]\d\.\d+`, ",1,20"},
		{"runs", `ringnorm,15,.*\n`, ""},
		{"runs", `(twonorm,\d+,100),.*`, "$1,3.9"},
		{"converged", `(threenorm,\d+,75),1`, "$1,2"},
		{"converged", `(twonorm,1,(75|100)),.*`, "$1,12"},
	},
	"hodgkin-huxley-1952": {
		{"membrane", `,-9\.\d+`, ",-5"},
		{"membrane", `0.0,0.0,0.0`, "0,-65,-65"},
		{"constant-shape", `90\.576`, "93.576"},
		{"timed-from-traces", `29\.90`, "30.90"},
		{"converged", `0\.01,392.*\n`, ""},
		{"converged", `0\.0[12],\d+\.\d+,29.*\n`, ""},
		{"converged", `392\.15`, "198.01"},
	},
	"lejaeghere-2016": {
		{"birch-murnaghan", `88\.576`, "92.576"},
		{"birch-murnaghan", `20\.5226`, "20.453"},
		{"volumes", `18\.82.*\n`, ""},
		{"converged", `250,4,`, "250,6,"},
		{"converged", `20\.5206`, "20.6206"},
		{"pressure-derivative", `4\.284\d+`, "4"},
	},
	"meijaard-2007": {
		{"matrices", `-0\.8503`, "0.8503"},
		{"eigenvalues", `-24\.62`, "-24.63"},
		{"converged", `.*1e-09.*\n`, ""},
		{"converged", `1e-09`, "1e-13"},
	},
	"mekis-1996": {
		{"gap", `0\.3027`, "0.2827"},
		{"guided-mode", `0\.3341`, "0.4341"},
		{"band", `0\.38222`, "0.30222"},
		{"band", `0\.4,0\.4499.*\n`, ""},
		{"converged", `0\.44308`, "0.43892"},
		{"converged", `\n20,`, "\n29,"},
	},
	"olsen-1996": {
		{"molecule", `,24,`, ",25,"},
		{"molecule", `9\.00935`, "4.76754"},
		{"reference-state", `-75\.5877`, "-75.7937"},
		{"all-stretches", `1\.5,.*\n`, ""},
		{"converged", `1e-07`, "1e-09"},
		{"converged", `-75\.929632765`, "-75.929532765"},
		{"triples-overshoot", `-75\.95548`, "-75.94548"},
	},
}

// The references need their software, so this grades what they once wrote. TestFullScience replays them.
func TestEveryScienceCheckCanPassAndFail(t *testing.T) {
	dirs, _ := filepath.Glob("science/*")
	if len(dirs) != len(scienceFaults) {
		t.Fatalf("there are %d tasks, and faults for %d", len(dirs), len(scienceFaults))
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			loaded := native.Load(dir)
			outputs, err := txtar.ParseFile("testdata/" + dir + ".txtar")
			if err != nil || len(loaded.Problems)+len(loaded.Warnings) > 0 {
				t.Fatal(err, loaded.Problems, loaded.Warnings)
			}
			if failed := failedLeaves(t, loaded, outputs.Files, fault{}); len(failed) > 0 {
				t.Errorf("the reference fails %v", failed)
			}
			if failed := failedLeaves(t, loaded, outputs.Files, fault{pattern: `(?s)\n.*`}); len(failed) != len(loaded.Rubric.Leaves()) {
				t.Errorf("outputs with only a first line fail just %v", failed)
			}
			tried := map[string]bool{}
			for _, f := range scienceFaults[filepath.Base(dir)] {
				tried[f.leaf] = true
				if failedLeaves(t, loaded, outputs.Files, f)[f.leaf] == "" {
					t.Errorf("%s passes with %q for %q", f.leaf, f.replacement, f.pattern)
				}
			}
			for _, leaf := range loaded.Rubric.Leaves() {
				if leaf.Claim == "" && !tried[leaf.ID] {
					t.Errorf("no fault shows that %s can fail", leaf.ID)
				}
			}
		})
	}
}

// failedLeaves grades outputs with a fault in them, and returns the reason for each leaf that fails.
func failedLeaves(t *testing.T, graded *task.Task, outputs []txtar.File, f fault) map[string]string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, store := t.TempDir(), evidence.NewStore(t.TempDir())
	must(os.Mkdir(filepath.Join(dir, "outputs"), 0o755))
	for _, file := range outputs {
		data := regexp.MustCompile(f.pattern).ReplaceAll(file.Data, []byte(f.replacement))
		must(os.WriteFile(filepath.Join(dir, "outputs", file.Name), data, 0o644))
	}
	snapshot, err := store.Freeze(t.Context(), dir, evidence.Borrowed, nil)
	must(err)
	found, err := codegrade.Checker{Store: store}.Grade(t.Context(), graded.Claims, graded.Rubric, []result.Run{{Evidence: snapshot}})
	must(err)
	failed := map[string]string{}
	for _, leaf := range graded.Rubric.Leaves() {
		if verdict, decided := found.Leaves[leaf.Position]; !decided {
			t.Fatalf("%s needs a judge", leaf.ID)
		} else if *verdict.Score < 1 {
			failed[leaf.ID] = verdict.Reason
		}
	}
	return failed
}
