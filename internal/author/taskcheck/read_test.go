package taskcheck

import (
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/reprise-eval/reprise/internal/format/native"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

const sound = `
-- instruction.md --
# 1. Fit the decay
Python 3.11 is installed. Write the rate and the residuals to outputs/fit.json, as in Figure 2.
-- task.toml --
[metadata]
tier = "retrain"
[replay]
remove = ["model.json"]
[[claims]]
id = "rate"
statement = "The decay rate"
kind = "point_estimate"
measure = 'json("outputs/fit.json").rate'
value = 0.73512
rel_tol = 0.01
hidden = true
-- tests/rubric.yaml --
id: root
sub_tasks:
  - {id: rate, claim: rate}
  - {id: residuals, check: 'size(json("outputs/fit.json").residuals) > 2 && !stdout().contains("Traceback")'}
-- environment/paper/paper.md --
We fit 12 samples.
-- environment/inputs/samples.csv --
t,y
1,0.7
2,0.74
-- environment/starter_submission/README.md --
Run python3 fit.py /home/inputs/samples.csv
-- environment/starter_submission/fit.py --
import json, math, sys
rate = None  # to do
-- solution/fit.py --
import json, math, sys
rate = -sum(t * math.log(y) for t, y in rows) / sum(t * t for t, _ in rows)
-- solution/reproduce.sh --
python3 fit.py /home/inputs/samples.csv
`

// inHistory makes the starter a repository, and the solution's program the next thing to commit.
const inHistory = `cd environment/starter_submission; git init -q -b main; git add .; git commit -qm start; ` +
	`cp ../../solution/fit.py .; echo "# other" >>fit.py; `

func TestReadFindsEachPlantedFault(t *testing.T) {
	const addClaim = `printf '%s\n' '[[claims]]' 'id = "other"' "measure = 'json(\"outputs/fit.json\").other'" >>task.toml; ` +
		`printf '%s\n' >>task.toml `
	for name, c := range map[string]struct{ plant, want string }{
		"sound":          {"", ""},
		"sound, windows": {`sed -i 's/$/\r/' instruction.md solution/fit.py environment/starter_submission/*`, ""},

		"brief":             {"echo 'Expect about 0.735.' >>instruction.md", `error leak: instruction.md:3 gives 0.735,`},
		"brief, percentage": {"echo 'Expect 73.5 %.' >>instruction.md", `error leak: instruction.md:3 gives 73.5,`},
		"brief, a hint": {
			"sed -i 's/rel_tol.*/rel_tol = 1e-6/' task.toml; echo 'Near 0.735' >>instruction.md",
			`warning leak: .* the first digits`,
		},
		"statement": {
			"sed -i 's/The decay rate/The rate is 0.74/' task.toml", `error leak: claim rate is hidden, but its statement`,
		},
		"another claim": {addClaim + `'kind = "point_estimate"' 'value = 0.73512'`, `error leak: .* same value as the target of other`},
		"expression": {
			addClaim + `'kind = "direction"' 'op = ">"' 'baseline = "size(stdout()) * 0.73512"'`,
			`error leak: an expression of claim other`,
		},
		"image": {
			"echo 'COPY . /opt' >environment/Dockerfile; cp solution/fit.py environment/old.py",
			`error leak: environment/old.py holds the withheld code`,
		},
		"image, sound": {"echo 'FROM debian:12' >environment/Dockerfile", ""},
		"starter": {
			"echo 'EXPECTED = 7.3512e-1' >environment/starter_submission/test.py",
			`error leak: environment/starter_submission/test.py:1 gives 7.3512e-1`,
		},
		"starter, named": {
			"echo '# the rate should be 0.74' >>environment/starter_submission/fit.py", `error leak: .*fit.py:3 gives 0.74`,
		},
		"starter's outputs": {
			`mkdir environment/starter_submission/outputs; echo '{"rate": 0.7312}' >environment/starter_submission/outputs/fit.json`,
			`error leak: the starter ships outputs`,
		},
		"backup": {
			"cp solution/fit.py environment/starter_submission/fit.py.orig",
			`error leak: .*fit.py.orig holds the withheld code of solution/fit.py`,
		},
		"rubric": {
			"cp tests/rubric.yaml environment/starter_submission", `error leak: .* copy of the private tests/rubric.yaml`,
		},
		"paper": {"echo 'It is 0.7351.' >>environment/paper/paper.md", `warning leak: environment/paper/paper.md:2`},
		"curve": {addClaim + `'kind = "curve"' 'x = "[1.0]"' 'reference = "c.csv"' 'hidden = true'; printf 'x,y\n1,4.25\n2,3.17\n` +
			`3,2.08\n' >tests/c.csv; echo '4.25 3.17' >>instruction.md`,
			`error leak: instruction.md:3 gives 2 points of the curve`},

		"G11 branch": {
			inHistory + "git checkout -qb fix; git commit -qam fix; git checkout -q main",
			`error history: .* fit.py, in another branch, holds the withheld code`,
		},
		"G11 tag": {
			inHistory + "git commit -qam fix; git tag v1; git reset -q --hard HEAD~; git gc -q",
			`error history: .* in a tag, holds`,
		},
		"G11 reflog":      {inHistory + "git commit -qam fix; git reset -q --hard HEAD~", `error history: .* in the reflog, holds`},
		"G11 stash":       {inHistory + "git stash -q", `error history: .* in a stash`},
		"G11 reverted":    {inHistory + "git commit -qam fix; git revert --no-edit HEAD", `error history: .* in an earlier commit, holds`},
		"G11 unreachable": {inHistory + "git add .; git reset -q --hard", `error history: .* in an unreachable object, holds`},
		"G11 message": {
			inHistory + "git checkout -q .; git commit -q --allow-empty -m 'Gets 0.73512'",
			`error history: .*commit .* gives 0.73512`,
		},
		"G11 renamed": {
			inHistory + "echo other >fit.py; git stash -q; mv .git old",
			`error history: .*/old holds files that the task does not release`,
		},
		"G11 bundle": {
			inHistory + "git checkout -q .; git bundle create -q ../inputs/code --all; rm -rf .git",
			`error history: .* git bundle`,
		},
		"G11 harmless": {inHistory + "git checkout -q .", ""},

		"I5 file": {
			`echo '  - {id: log, check: exists("outputs/fit.log")}' >>tests/rubric.yaml`,
			`error brief: the check log reads outputs/fit.log`,
		},
		"I5 folder": {
			`echo '  - {id: log, check: exists("outputs/final/fit.json")}' >>tests/rubric.yaml`,
			`error brief: the check log reads outputs/final/fit.json`,
		},
		"I5 field": {"sed -i 's/residuals) >/resid) >/' tests/rubric.yaml", `error brief: .* "resid"`},
		"I5 phrase": {
			`echo '  - {id: said, check: stdout().contains("Fit converged")}' >>tests/rubric.yaml`,
			`error brief: .* "Fit converged"`,
		},

		"no code":      {"rm environment/starter_submission/fit.py", `error tier: the tier is retrain, but no code is released`},
		"checkpoint":   {`printf 'a\0b' >environment/starter_submission/best.pt`, `error tier: .*best.pt is a checkpoint`},
		"fitted model": {"echo {} >environment/starter_submission/model.json", `error tier: .* which the replay is to make`},
		"no tier":      {"sed -i /^tier/d task.toml", `warning tier`},

		"baseline_value": {"echo 'baseline_value = 0.73' >>task.toml", `error baseline: claim rate .* is met by the baseline, 0.73 `},
		"baseline, far":  {"echo 'baseline_value = 0.7' >>task.toml", ""},
		"baseline, in words": {
			addClaim + `'kind = "point_estimate"' 'value = 25.76' 'statement = "Perplexity 25.76 vs. 26.73"'`,
			`error baseline: .* 26.73 in its statement`,
		},
		"baseline, gap": {
			addClaim + `'kind = "magnitude"' 'gap = "ratio"' 'value = 1.04' 'baseline = "size(stdout())"'`,
			`error baseline: .* only equals its baseline`,
		},
		"drafted": {`echo 'drafted_by = "lab/model"' >>task.toml`, `warning draft: .*lab/model`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			files, err := txtar.FS(txtar.Parse([]byte(sound)))
			if err == nil {
				err = os.CopyFS(dir, files)
			}
			plant := exec.Command("bash", "-ec", c.plant)
			plant.Dir = dir
			plant.Env = []string{"PATH=" + os.Getenv("PATH"), "EMAIL=a@example.org", "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a"}
			if out, plantErr := plant.CombinedOutput(); err != nil || plantErr != nil {
				t.Fatal(err, plantErr, string(out))
			}
			r := Read(t.Context(), native.Load(dir))
			wanted := func(f Finding) bool {
				return f.Fix != "" && regexp.MustCompile(c.want).MatchString(string(f.Severity)+" "+f.Check+": "+f.Message)
			}
			if slices.ContainsFunc(r.Findings, wanted) != (c.want != "") || r.OK != (c.want == "" || c.want[0] == 'w') {
				t.Errorf("want %q, got OK=%v and %+v", c.want, r.OK, r.Findings)
			}
		})
	}
}

func TestStatedBaselines(t *testing.T) {
	for text, want := range map[string][]float64{
		"91.2% against a baseline of 88.5%":       {88.5},
		"0.91, compared with 0.88":                {0.88},
		"0.91, where 0.88 for the baseline":       {0.88},
		"baseline: 0.88":                          {0.88},
		"beats the baseline by 3 points":          nil,
		"beats the baseline with 0.91":            nil,
		"ResNet-50 vs ResNet-18":                  nil,
		"accuracy versus depth, as in Figure 0.9": nil,
	} {
		if got := statedBaselines(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestNoiseIsThatOfWhatIsGraded(t *testing.T) {
	scalars := []claim.Sample{{Measure: 9}, {Measure: 10}, {Measure: 11}}
	pairs := []claim.Sample{{Measure: 9, Baseline: 6}, {Measure: 20, Baseline: 16}, {Measure: 5}}
	curves := []claim.Sample{
		{Curve: []claim.Point{{0, 9}, {1, 19.9}}},
		{Curve: []claim.Point{{0, 10}, {1, 20}}},
		{Curve: []claim.Point{{0, 11}, {1, 20.1}}},
	}
	curve := claim.Claim{Kind: claim.Curve, Reference: []claim.Point{{0, 10}, {1, 20}}, AbsTol: new(2.0)}
	half := curve
	half.MinFraction = new(0.5)
	for i, c := range []struct {
		claim      claim.Claim
		samples    []claim.Sample
		repeats    int
		sd, margin float64
	}{
		{claim.Claim{Kind: claim.PointEstimate, Value: new(11.0), AbsTol: new(4.0)}, scalars, 1, 1, 3},
		{claim.Claim{Kind: claim.Threshold, Op: "<=", Value: new(12.0)}, scalars, 4, 0.5, 2},
		{claim.Claim{Kind: claim.Range, Min: new(5.0), Max: new(20.0), Aggregate: claim.All}, scalars, 4, 1, 5},
		{claim.Claim{Kind: claim.Direction, Op: ">", Baseline: "b"}, pairs, 1, 1, 4},
		{curve, curves, 1, 1, 2},
		{half, curves, 1, 0.1, 2},
	} {
		if got := measureNoise(c.claim, c.samples, c.repeats); math.Abs(got.SD-c.sd)+math.Abs(got.Margin-c.margin) > 1e-9 {
			t.Errorf("case %d: got %+v, want sd %g and margin %g", i, got, c.sd, c.margin)
		}
	}
}
