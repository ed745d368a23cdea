package task

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/network"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

func write(dir, name, content string) error {
	file := filepath.Join(dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644))
}

// digestAfter returns the digest of a small task in a new folder, after a change to it.
func digestAfter(t *testing.T, change func(dir string) error, settings ...string) string {
	t.Helper()
	dir := t.TempDir()
	err := errors.Join(write(dir, "task.toml", "a"), write(dir, "tests/rubric.json", "b"), write(dir, "data/points", "c"),
		os.Symlink("../data/points", filepath.Join(dir, "tests/linked")), change(dir))
	if err != nil {
		t.Fatal(err)
	}
	digest, err := Digest(dir, []string{"tests", "task.toml", "solution"}, settings...)
	if err != nil {
		t.Fatal(err)
	}
	return digest
}

func TestDigest(t *testing.T) {
	nothing := func(string) error { return nil }
	writing := func(name string) func(string) error {
		return func(dir string) error { return write(dir, name, "other") }
	}
	rename := func(dir string) error { return os.Rename(dir+"/tests/rubric.json", dir+"/tests/rubric.yaml") }

	// Suites and records hold digests, so the way that they are computed must never change.
	const original = "sha256:379339ef1adc5087b7a303d28af387ceed2531d910952b0c99dbca9e7aa70994"
	for name, c := range map[string]struct {
		change  func(dir string) error
		differs bool
	}{
		"nothing":                  {nothing, false},
		"a file that is not named": {writing("README.md"), false},
		"Finder's clutter":         {writing("tests/.DS_Store"), false},
		"Python's clutter":         {writing("tests/__pycache__/a.pyc"), false},
		"a named file":             {writing("task.toml"), true},
		"a file in a named folder": {writing("tests/rubric.json"), true},
		"a new named folder":       {writing("solution/a"), true},
		"what a link leads to":     {writing("data/points"), true},
		"a file's name":            {rename, true},
	} {
		if got := digestAfter(t, c.change); (got != original) != c.differs {
			t.Errorf("after changing %s, the digest is %s", name, got)
		}
	}
	if digestAfter(t, nothing, "a setting") == original {
		t.Error("a setting does not change the digest")
	}
}

func TestATaskWithoutStepsIsItsOwnStep(t *testing.T) {
	task := &Task{
		Brief: "a", Solution: "/s", SolutionEnv: []string{"A=1"},
		Network: network.Policy{Mode: network.Public}, Budget: budget.Limits{Seconds: 60, USD: 2},
	}
	steps := task.AllSteps()
	if len(steps) != 1 || !reflect.DeepEqual(task.At(&steps[0]), task) {
		t.Errorf("the steps are %+v", steps)
	}
}

func TestAtShowsOneStep(t *testing.T) {
	task := &Task{
		Name: "t", Brief: "whole", Solution: "/s", Network: network.Policy{Mode: network.Public},
		Budget: budget.Limits{Seconds: 60, USD: 2},
		Steps:  []Step{{Brief: "first"}, {Brief: "second", Solution: "/s2", TimeoutSeconds: 5}},
	}
	steps := task.AllSteps()
	want := &Task{Name: "t", Brief: "second", Solution: "/s2", Budget: budget.Limits{Seconds: 5, USD: 2}, Steps: task.Steps}
	if got := task.At(&steps[1]); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if task.Brief != "whole" || task.Budget.Seconds != 60 {
		t.Errorf("the task itself became %+v", task)
	}
}

func TestNeedsUsers(t *testing.T) {
	for name, c := range map[string]struct {
		task Task
		// want has an answer for each of the task's environments.
		want []bool
	}{
		"no user":             {Task{}, []bool{false}},
		"root":                {Task{Environment: Environment{User: "root"}, Steps: []Step{{User: "0"}}}, []bool{false}},
		"the environment":     {Task{Environment: Environment{User: "a"}}, []bool{true}},
		"a later step":        {Task{Steps: []Step{{}, {User: "a"}}}, []bool{true}},
		"a hook":              {Task{Steps: []Step{{Hooks: []Hook{{User: "a"}}}}}, []bool{true}},
		"a shared verifier":   {Task{Steps: []Step{{Verifier: &Verifier{User: "a"}}}}, []bool{true}},
		"a separate verifier": {Task{Steps: []Step{{Verifier: &Verifier{User: "a", Separate: &Environment{}}}}}, []bool{false, true}},
		"only the agent":      {Task{Steps: []Step{{User: "a", Verifier: &Verifier{Separate: &Environment{}}}}}, []bool{true, false}},
	} {
		var got []bool
		for _, env := range c.task.Environments() {
			got = append(got, c.task.NeedsUsers(env))
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestARubricThatAVerifierAppliesIsNotGradedAgain(t *testing.T) {
	replayed := &Task{Rubric: &rubric.Node{}, Steps: []Step{{}}}
	verified := &Task{Rubric: &rubric.Node{}, Steps: []Step{{Verifier: &Verifier{}}}}
	if replayed.ForGrading().Rubric == nil || verified.ForGrading().Rubric != nil || verified.Rubric == nil {
		t.Errorf("got %+v and %+v", replayed.ForGrading(), verified.ForGrading())
	}
}

func TestProtocolsAreRecordedByName(t *testing.T) {
	for text, want := range map[string]Protocol{
		`"reprise"`:             Reprise,
		`"reclaim"`:             Reclaim,
		`"paperbench"`:          PaperBench,
		`"paperbench-code-dev"`: PaperBenchCodeDev,
		`"harbor"`:              Harbor,
		`"of-a-later-release"`:  {Name: "of-a-later-release"},
	} {
		got := Reprise // Nothing of an earlier value may remain.
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s was read as %#v: %v", text, got, err)
		}
		if data, err := json.Marshal(want); err != nil || string(data) != text {
			t.Errorf("%s was written as %s: %v", text, data, err)
		}
	}
}
