package native

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/task/rubric"
)

func TestTaskTomlAsPeopleTypeIt(t *testing.T) {
	for line, want := range map[string]string{
		"statement = “The slope”":           "curly quotation mark",
		"rel_tol\u00a0= 0.1":                "no-break",
		"abs_tol = −0.1":                    "minus sign",
		"abs_tol = 0,1":                     "decimal point",
		"abs_tol = .1":                      "both sides",
		"rel_tol = 5%":                      "without a percent sign",
		"hidden = True":                     "small letters",
		"statement = slope":                 "put text in quotes",
		"statement: 'slope'":                "write =",
		`baseline = "find(stdout(), '\d')"`: "single quotes",
		`baseline = "json("r.json").a"`:     "single quotes",
		"statement = 'caf\xe9'":             "save the file as UTF-8",
		"[metadata]\nTier = 'run'":          "write Tier as tier",
	} {
		if got := strings.Join(load(t, "task.toml", oneClaim+line).Problems, "\n"); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	problems := load(t, "task.toml", oneClaim, "instruction.md", "Caf\xe9 \x96 au lait").Problems
	if len(problems) != 1 || !strings.HasSuffix(problems[0],
		"instruction.md: line 1 has a byte that is not UTF-8; save the file as UTF-8") {
		t.Errorf("the problems are %q", problems)
	}
}

func TestWhatLoadsButWasNotMeantIsWarnedOf(t *testing.T) {
	for line, want := range map[string]string{
		"probe_tol = 5":                           "probe_tol 5 means 500%",
		"[replay]\nremove = ['*.pt, *.ckpt']":     "is one pattern",
		"[replay]\nentrypoint = 'python3 run.py'": "set command instead",
		"[replay]\nentrypoint = 'src/run.py'":     "set command instead",
	} {
		if got := load(t, "task.toml", oneClaim+line).Warnings; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	if got := load(t, "task.toml",
		"[[claims]]\nid = 'c'\nkind = 'threshold'\nop = '≥'\nvalue = 1\nmeasure = 'stdout()'").Problems; len(got) != 1 ||
		!strings.Contains(got[0], ">=") {
		t.Errorf("for ≥, got %q", got)
	}
}

func TestMisnamedFilesAreNamed(t *testing.T) {
	for name, want := range map[string]string{
		"tests/Rubric.JSON":            "tests/rubric.json",
		"tests/rubric.json.txt":        "tests/rubric.json",
		"rubric.yaml":                  "tests/rubric.yaml",
		"environment/environment.yaml": "environment/environment.yml",
		"tests/probe/a/inputs/x":       "tests/probes",
		"instructions.md":              "instruction.md",
	} {
		if got := load(t, "task.toml", oneClaim, name, "x").Warnings; len(got) != 1 || !strings.HasSuffix(got[0], "name it "+want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

const yamlRubric = `id: root
sub_tasks:
  - id: 1.1
    claim: c
    weight: 10
  - id: 1.10
    requirements: It plots Figure 3 # and no other
  - id: 010
    check: '!exists("outputs/error")'
`

func TestRubricsAsPeopleSaveThem(t *testing.T) {
	want := &rubric.Node{ID: "root", Weight: 1, Children: []*rubric.Node{
		{ID: "1.1", Claim: "c", Weight: 10},
		{ID: "1.10", Requirements: "It plots Figure 3", Weight: 1},
		{ID: "010", Check: `!exists("outputs/error")`, Weight: 1},
	}}
	changed := func(old, with string) string { return strings.Replace(yamlRubric, old, with, 1) }
	for _, text := range []string{
		yamlRubric, "\uFEFF" + strings.ReplaceAll(yamlRubric, "\n", "\r\n"), "---\n" + yamlRubric + "---\n",
		changed("t: 10", "t: 010"), changed("t: 10", `t: "10"`),
	} {
		if got := load(t, "task.toml", oneClaim, "tests/rubric.yaml", text); got.Problems != nil || !reflect.DeepEqual(got.Rubric, want) {
			t.Errorf("%q: got %q and %+v", text, got.Problems, got.Rubric)
		}
	}
	const check = `'!exists("outputs/error")'`
	for _, c := range []struct{ name, text, want string }{
		{"yaml", changed(check, `!exists(outputs)`), "line 9: YAML drops a leading !"},
		{"yaml", changed(check, `! exists("outputs/error")`), "line 9: YAML drops a leading !"},
		{"yaml", changed("Figure 3", "Figure #3"), "line 7: YAML drops what follows #"},
		{"yaml", changed("Figure 3", "Figure 3: loss"), "text that has a colon"},
		{"yaml", changed("t: 10", "t: 1,5"), "weight must be a finite number"},
		{"yaml", yamlRubric + "---\nid: more\n", "write one document"},
		{"yaml", "# nothing yet\n", "it is empty"},
		{"json", "{\n  // the root\n  \"id\": \"root\"\n}", "near line 2: JSON has no comments"},
		{"json", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
	} {
		if got := strings.Join(load(t, "task.toml", oneClaim, "tests/rubric."+c.name, c.text).Problems,
			"\n"); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

const oneCurve = `
[[claims]]
id = "c"
kind = "curve"
x = 'json("outputs/r.json").x'
measure = 'json("outputs/r.json").y'
reference = "curve.csv"
`

func TestReferencesAsPeopleSaveThem(t *testing.T) {
	const points = "[[1 0.5] [2 -0.25]]"
	for text, want := range map[string]string{
		"x,y\n1,0.5\n2,-0.25\n":                      points,
		"2, -0.25\r\n1, 0.5":                         points,
		"1;0,5\n2;−0,25\n":                           points,
		"1,0;0,5\n2,0;-0,25\n":                       points,
		"y,x\n0.5,1\n-0.25,2\n":                      points,
		"Figure 2,,\nt (\xb5s),V,\n1,0.5,\n2,-0.25,": points,
		",x,y\n0,1,0.5\n1,2,-0.25\n":                 points,
		",0,1\n0,1,0.5\n1,2,-0.25\n":                 points,
		"Unnamed: 0,x,y\n0,1,0.5\n1,2,-0.25\n":       points,
		"1.0e+00 5.0e-01\n2.0e+00 -2.5e-01\n":        points,
		"1,O.5\n2,-0.25\n":                           "neither two names nor two numbers",
		"x,y\n1,50%\n":                               "not a usable number",
		"x;y\n1;1,234\n":                             "ambiguous",
		"x,y,error\n1,0.5,0.1\n":                     "it has 3 columns",
		"x,y\n":                                      "no points",
	} {
		got := load(t, "task.toml", oneCurve, "tests/curve.csv", text)
		if said := fmt.Sprint(got.Claims[0].Reference, got.Problems); !strings.Contains(said, want) {
			t.Errorf("%q: got %s, want %s", text, said, want)
		}
	}
}
