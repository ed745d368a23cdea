package native

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/network"
)

const oneClaim = `
[[claims]]
id = "c"
kind = "point_estimate"
measure = 'json("outputs/r.json").x'
value = 2
`

func load(t *testing.T, files ...string) *task.Task {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(dir, files[i])
		if os.MkdirAll(filepath.Dir(name), 0o755) != nil || os.WriteFile(name, []byte(files[i+1]), 0o644) != nil {
			t.Fatal("cannot write", name)
		}
	}
	return Load(dir)
}

func TestDefaults(t *testing.T) {
	got := load(t, "task.toml", oneClaim)
	r := got.Replay
	if len(got.Problems)+len(got.Warnings) > 0 || got.Network.Mode != network.None || got.Claims[0].Weight != 1 ||
		r.Entrypoint != "reproduce.sh" || r.Outputs[0] != "outputs" || r.TimeoutSeconds != 3600 || r.Repeats != 1 {
		t.Errorf("got %+v with %+v", got, r)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := load(t, "task.toml", oneClaim).Claims
	for _, text := range []string{
		"\xEF\xBB\xBF" + strings.ReplaceAll(oneClaim, "\n", "\r\n"),
		strings.Replace(oneClaim, "point_estimate", "Point-Estimate", 1),
		strings.Replace(oneClaim, "= 2", `= "2.0"`, 1),
	} {
		if got := load(t, "task.toml", text); len(got.Problems) > 0 || !reflect.DeepEqual(got.Claims, want) {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestMistakesInTaskToml(t *testing.T) {
	for text, want := range map[string]string{
		oneClaim + "reltol = 0.1":                   `claim "c": unknown key "reltol"; did you mean "rel_tol"?`,
		oneClaim + `rel_tol = "5%"`:                 `rel_tol must be a finite number, not the text "5%"`,
		oneClaim + "abs_tol = nan":                  "finite",
		oneClaim + oneClaim:                         "another claim has this id",
		oneClaim + "weight = 0":                     "every claim has weight 0",
		oneClaim + "[budgets]":                      `did you mean "budget"`,
		oneClaim + "[budget]\nusd = -1":             "usd must be above 0",
		oneClaim + "[metadata]\ntier = 'easy'":      "choose from run, retrain, reimplement",
		oneClaim + "[reprise]\nformat = 2":          "upgrade reprise",
		oneClaim + "[replay]\noutputs = ['../x']":   "leaves the submission",
		oneClaim + "[replay]\noutputs = ['*']":      "would delete the entry point",
		oneClaim + "[replay]\nrepeats = 1.5":        "whole number",
		"[replay]\ncommand = 'a'\nentrypoint = 'b'": "keep one",
		"[replay]":           "nothing to grade",
		"[claims]\nid = 'c'": "[[claims]]",
		strings.Replace(oneClaim, "json(", "jsn(", 1):   "measure does not compile",
		strings.Replace(oneClaim, "= 2", "= 0", 1):      "set abs_tol",
		strings.Replace(oneClaim, "measure", "#", 1):    "needs a measure",
		oneClaim + "reference = '../../../etc/passwd'":  "under tests/",
		oneClaim + "[agent]\nnetwork_mode = 'internet'": "network_mode",
	} {
		if got := strings.Join(load(t, "task.toml", text).Problems, "\n"); !strings.Contains(got, want) {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

func TestMalformedRubrics(t *testing.T) {
	for children, want := range map[string]string{
		`{"id": "a", "claim": "c"}, {"id": "a", "claim": "c"}`:  `node "a": duplicate id`,
		`{"id": "a", "claim": "c", "weight": 0}`:                `node "root": every child has weight 0`,
		`{"id": "a", "requirements": "x", "sub_tasks": []}`:     `node "a": it is a parent with no children`,
		`{"id": "a", "claim": "c", "weight": -1}`:               `node "a": weight must be`,
		`{"id": "a", "claim": "c", "weight": 1, "weight": 2}`:   `node "a": weight: duplicate key`,
		`{"id": "a", "claim": "d"}`:                             `node "a": claim "d" is not in task.toml`,
		`{"id": "a", "chek": "true"}`:                           `did you mean "check"`,
		`{"id": "a", "check": "1.5"}`:                           `node "a": check does not compile`,
		`{"id": "a", "claim": "c", "sub_tasks": [{"id": "b"}]}`: `node "a": only a leaf`,
		`{"claim": "c"}`: "item 1 of sub_tasks: a node needs an id",
	} {
		got := strings.Join(load(t, "task.toml", oneClaim, "tests/rubric.json", `{"id": "root", "sub_tasks": [`+children+`]}`).Problems,
			"\n")
		if !strings.Contains(got, want) {
			t.Errorf("%s\ngot %q, want %q", children, got, want)
		}
	}
}

func TestTheDigestCoversWhatMatters(t *testing.T) {
	base := load(t, "task.toml", oneClaim).Digest
	for name, matters := range map[string]bool{
		"instruction.md":             true,
		"environment/inputs/a":       true,
		"tests/a":                    true,
		"solution/a":                 true,
		"README.md":                  false,
		"solution/__pycache__/a.pyc": false,
	} {
		if changed := load(t, "task.toml", oneClaim, name, "x").Digest != base; changed != matters {
			t.Errorf("%s: changed is %v", name, changed)
		}
	}
}

func TestInputsMayNotLeadToTheAnswers(t *testing.T) {
	dir := load(t, "task.toml", oneClaim, "tests/answers", "", "environment/keep", "").Path
	if err := os.Symlink("..", dir+"/environment/inputs"); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(Load(dir).Problems, "\n"); !strings.Contains(got, "which the agent must not see") {
		t.Errorf("got %q", got)
	}
}
