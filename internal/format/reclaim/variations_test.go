package reclaim

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/task/claim"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "32 25.76 ± 1.288"
	for _, c := range []struct{ rows, overrides, want string }{
		{rows: line(), want: clean},
		{rows: "\uFEFF" + line("00001", "00002") + "\uFEFF" + line(), want: clean},
		{rows: line("12.345", "NaN", "8-32", "8 – 32", `"25.76",`, "25.76,"), want: clean},
		{rows: line("12.345", `"12.345"`), want: "audited_h100_hours must be a number, not the string"},
		{rows: line(`"2501.00001"`, "2501.00001"), want: "custom_id must be text in quotes"},
		{rows: oneRow, want: "one JSON object on one line"},
		{rows: "version https://git-lfs.github.com/spec/v1\n", want: "Git LFS pointer"},
		{rows: line(), overrides: "\uFEFF['2501.00001']\r\nkind = 'Point-Estimate'\r\nvalue = '25.76'\r\n", want: clean},
		{rows: line(), overrides: "['2501.00001']\nkind = 'point_estimate'\nvalue = 25,76", want: "line 3"},
	} {
		name, options := file(t, "a.jsonl", c.rows), Options{}
		if c.overrides != "" {
			options.Overrides = file(t, "o.toml", c.overrides)
		}
		tasks, err := Load(name, options)
		got := fmt.Sprint(err)
		if err == nil {
			last := tasks[len(tasks)-1]
			bar := last.Claims[0]
			got = fmt.Sprintf("%v %v ± %.3f", last.Budget.H100Hours, *bar.Value, bar.Tolerance(*bar.Value))
		}
		if !Detect(name) || !strings.Contains(got, c.want) {
			t.Errorf("%.60q with %q: got %s, want %s", c.rows, c.overrides, got, c.want)
		}
	}
}

// A typed target is a claim that can be decided, and a plain number is typed as itself.
func FuzzTargets(f *testing.F) {
	for i, value := range []string{"79.42% ± 0.3 (Table 2)", "≥ 1.5×10^-3 ms, on average", "12-15%", "~3.1x", "-0.5"} {
		f.Add(value, "accuracy (%)", uint8(i))
	}
	f.Fuzz(func(t *testing.T, value, metric string, kind uint8) {
		kinds := []string{"point_estimate", "threshold", "range"}
		r := row{Claim: value, Target: target{Value: text(value), Metric: metric, Kind: kinds[kind%3]}}
		c, warnings := r.typedClaim()
		if _, err := json.Marshal(c); err != nil {
			t.Fatal(err)
		}
		if !isTyped(c) {
			if len(warnings) == 0 {
				t.Error("nothing says why it is not typed")
			}
			return
		}
		if c.Kind != claim.PointEstimate {
			return
		}
		if !c.Decide([]claim.Sample{{Measure: *c.Value}}).Met || math.IsInf(c.Tolerance(*c.Value), 0) {
			t.Errorf("%s is not met by its own value, or by any", c.Target())
		}
		if x, err := strconv.ParseFloat(value, 64); err == nil && x != *c.Value {
			t.Errorf("got %v", *c.Value)
		}
		checkReport(value, c)
	})
}
