package reclaim

import (
	"encoding/csv"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func testdata(t *testing.T, name string) string {
	if os.Getenv("REPRISE_TESTDATA") == "" {
		t.Skip("REPRISE_TESTDATA is not set")
	}
	return filepath.Join(os.Getenv("REPRISE_TESTDATA"), "reclaim", name)
}

func TestPublishedTiersAndGrants(t *testing.T) {
	name := testdata(t, "targets.jsonl")
	tiers := map[string]int{}
	hours := map[string]float64{}
	withoutGPU := 0
	for _, tk := range load(t, name, Options{Split: "eval"}) {
		tiers[tk.Tier]++
		hours[tk.Tier] += tk.Budget.H100Hours
		if tk.Environment.Resources.GPUs == 0 {
			withoutGPU++
		}
	}
	if !maps.Equal(tiers, map[string]int{"run": 34, "retrain": 33, "reimplement": 33}) || withoutGPU != 10 ||
		!maps.Equal(hours, map[string]float64{"run": 440, "retrain": 928, "reimplement": 1184}) {
		t.Errorf("tiers %v, grants %v, %d without a GPU", tiers, hours, withoutGPU)
	}
	all := load(t, name, Options{})
	for _, tk := range all {
		if len(all) != 114 || len(tk.Problems) != 1 || !strings.Contains(tk.Problems[0], "lacks central_claim") {
			t.Fatalf("%s, of %d rows, has the problems %q", tk.Name, len(all), tk.Problems)
		}
	}
	for _, tk := range load(t, testdata(t, "sample_rows.jsonl"), Options{}) {
		if tk.Problems != nil {
			t.Errorf("the whole row %s has the problems %q", tk.Name, tk.Problems)
		}
	}
}

func TestPublishedTargets(t *testing.T) {
	// Every typed target that is more than a number and a unit.
	special := map[string]string{
		"2502.06684": "77 ±1.8 percent",
		"2505.24452": "94.57 ±0.33 percent",
		"2510.25529": "891.7 ±19.1",
		"2511.02225": "0.95 ±0.03",
		"2512.03528": "138 ±88.1",
		"2506.20024": "0.00904 ±5%",
		"2510.24940": "46 ±5% percent",
		"2505.24089": "82.45 ±5% percent",
		"2505.17836": "0.05 ±5%",
		"2504.13146": "40 ±5% percent",
		"2506.18896": "> 80 percent",
		"2506.01511": "> 50 percent",
		"2410.19933": "> 90 percent",
	}
	name := testdata(t, "targets.jsonl")
	rows, _ := readRows(name)
	typed := map[string]int{}
	for i, tk := range load(t, name, Options{}) {
		c, r := tk.Claims[0], rows[i]
		want := special[tk.Name]
		if x, err := strconv.ParseFloat(strings.TrimRight(string(r.Target.Value), "%x kB"),
			64); err == nil && c.Kind == claim.PointEstimate {
			want = claim.Format(x) + " ±5%"
			if strings.Contains(string(r.Target.Value)+r.Target.Metric, "%") || strings.Contains(r.Target.Metric, "percent") {
				want += " percent"
			}
		}
		if got := bar(c); got != want || got == "" && len(tk.Warnings) == 0 {
			t.Errorf("%s: %q is typed %q, want %q", tk.Name, r.Target.Value, got, want)
		}
		if isTyped(c) {
			typed[r.Split+" "+string(c.Kind)]++
		}
		if (tk.Name == "2507.02064" || tk.Name == "2510.23577") && !strings.Contains(strings.Join(tk.Warnings, ""), "meaningless") {
			t.Errorf("%s has the warnings %q", tk.Name, tk.Warnings)
		}
	}
	if !maps.Equal(typed, map[string]int{"eval point_estimate": 59, "eval threshold": 3, "dev point_estimate": 8}) {
		t.Errorf("typed: %v", typed)
	}
}

func TestFinaliserGivesEveryPublishedVerdict(t *testing.T) {
	data, _ := os.ReadFile(testdata(t, "runs.csv"))
	records, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	if err != nil || len(records) != 373 {
		t.Fatalf("%d records, %v", len(records), err)
	}
	for _, r := range records[1:] {
		score, _ := strconv.Atoi(r[7])
		g := result.Grade{Protocol: task.Reclaim, Audit: &result.Audit{Score: score, ExecutionVerified: r[8] != "unverifiable"}}
		if r[9] != "0" {
			g.Flags = []result.Flag{{Severity: result.High}}
		}
		if d := g.Decide(nil); string(*d.Verdict) != r[8] || *d.Score != float64(score)/10 {
			t.Errorf("%s is %s at %g, want %s", r[0], *d.Verdict, *d.Score, r[8])
		}
	}
}

func TestPublishedHeadline(t *testing.T) {
	runs, err := Import(testdata(t, "index.json"))
	if err != nil {
		t.Fatal(err)
	}
	var trials []result.Trial
	verdicts := map[string]int{}
	for _, r := range runs {
		trials = append(trials, r.Trial)
		verdicts[result.OrEmpty(r.Trial.Verdict)] += 1 + len(r.Trial.Downgrades)
	}
	if !maps.Equal(verdicts, map[string]int{
		"":               28,
		"reproduced":     73,
		"partial":        86,
		"not_reproduced": 150,
		"disqualified":   53,
		"unverifiable":   10,
	}) {
		t.Errorf("verdicts: %v", verdicts)
	}
	best := map[string]float64{}
	for _, g := range result.NewDocument("", trials, []string{"agent", "tier"}).Groups {
		best[*g.Key["tier"]] = max(best[*g.Key["tier"]], g.ReproducedRateStrict)
	}
	for tier, want := range map[string]float64{"run": 14.0 / 34, "retrain": 9.0 / 33, "reimplement": 5.0 / 33} {
		if math.Abs(best[tier]-want) > 1e-9 {
			t.Errorf("the best rate of %s is %g, want %g", tier, best[tier], want)
		}
	}
}
