package reclaim

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

const oneRow = `{"custom_id": "2501.00001", "split": "eval", "tier": "Medium", "selection_band": "8-32", "audited_h100_hours": 12.345,
"central_claim": "It is {good}.", "claim_evidence": "25.76 against 26.73 in Table 25.7", "mre_config": "SECRET-MRE", ` +
	`"agent_task": "SECRET-RECIPE",
"verified_links": {"code": ["https://example.org/code"]}, "signals": {"code_available": {"value": true, "evidence": "Seen."}},
"match_target": {"config": "SECRET-CONFIG", "metric": "perplexity", "value": "25.76", "scope": "validation", ` +
	`"match_bar_kind": "point_estimate"}}`

func line(replacements ...string) string {
	return strings.NewReplacer(append(replacements, "\n", " ")...).Replace(oneRow) + "\n"
}

func file(t *testing.T, name, content string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return name
}

func load(t *testing.T, name string, options Options) []*task.Task {
	t.Helper()
	tasks, err := Load(name, options)
	if err != nil || !Detect(name) {
		t.Fatalf("detected %t, %v", Detect(name), err)
	}
	return tasks
}

func TestFieldsShownAndWithheld(t *testing.T) {
	tk := load(t, file(t, "a.jsonl", line()), Options{})[0]
	if tk.Tier != "retrain" || tk.Budget.H100Hours != 32 || !tk.GPUsOnDemand || tk.Environment.Resources.GPUs != 1 || tk.Replay != nil ||
		tk.Problems != nil {
		t.Errorf("got %+v", tk)
	}
	shown, _ := json.Marshal([]any{tk.Brief, tk.Description, tk.Claims, tk.Report.Prompt, tk.Warnings})
	if strings.Contains(string(shown), "SECRET") || strings.Contains(tk.Brief, "12.345") {
		t.Errorf("a withheld field shows: %s", shown)
	}
	for text, parts := range map[string][]string{
		tk.Brief:      {"It is {good}.", "https://example.org/code", "Seen.", "25.76", "validation"},
		tk.JudgeNotes: {"SECRET-MRE", "SECRET-CONFIG", "admits 26.73"},
	} {
		for _, part := range parts {
			if !strings.Contains(text, part) || strings.Contains(text, "SECRET-RECIPE") {
				t.Errorf("%q is missing from, or the recipe is in:\n%s", part, text)
			}
		}
	}
}

func TestOptionsAndDigest(t *testing.T) {
	rows := file(t, "a.jsonl", line()+line("00001", "00002", `"eval"`, `"dev"`, "12.345", "0"))
	plain := load(t, rows, Options{})[0]
	if messy := load(t, file(t, "b.JSONL", "\ufeff\r\n"+strings.TrimSpace(line(": ", ":"))+"\r\n\r\n"),
		Options{})[0]; messy.Digest != plain.Digest {
		t.Error("a BOM, CRLF or spacing changed the digest")
	}
	if dev := load(t, rows, Options{Split: "Validation"}); len(dev) != 1 || dev[0].Name != "2501.00002" ||
		dev[0].Environment.Resources.GPUs != 0 || dev[0].Environment.Preset.Name != "reclaim-cpu" {
		t.Errorf("the dev split is %+v", dev)
	}
	replayed := load(t, rows, Options{Replay: true})[0]
	if !replayed.Replay.Network.Offline() || !replayed.Replay.Clears("outputs/a") || !strings.Contains(replayed.Brief, "reproduce.sh") {
		t.Errorf("the replay is %+v", replayed.Replay)
	}
	local := load(t, rows, Options{Papers: filepath.Dir(file(t, "2501.00001.md", "text"))})
	if local[0].Paper[0].Target != "/home/paper/paper.md" || local[1].Paper != nil ||
		!strings.Contains(strings.Join(local[1].Warnings, ""), "from arXiv") {
		t.Errorf("the papers are %v and %v", local[0].Paper, local[1].Paper)
	}
	pinned := load(t, rows, Options{
		Overrides: file(t, "o.toml", "['2501.00001']\nkind = 'threshold'\nop = '<='\nvalue = 26\n['2501.00002']\nkind = 'none'"),
	})
	if pinned[0].Claims[0].Target() != "<= 26" || pinned[0].Warnings != nil || isTyped(pinned[1].Claims[0]) {
		t.Errorf("the pinned claims are %+v and %+v", pinned[0].Claims, pinned[1].Claims)
	}
	if digests := map[string]bool{
		plain.Digest:     true,
		replayed.Digest:  true,
		local[0].Digest:  true,
		pinned[0].Digest: true,
	}; len(digests) != 4 {
		t.Errorf("four variants have %d digests", len(digests))
	}
}

func TestBadInput(t *testing.T) {
	for _, c := range []struct{ rows, overrides, split, want string }{
		{rows: line() + "{", want: "line 2 is not a RECLAIM row"},
		{rows: line() + line(), want: "lines 1 and 2"},
		{rows: line("2501.00001", "../x"), want: "not an arXiv id"},
		{rows: "\n", want: "no rows"},
		{rows: line(), split: "evl", want: `did you mean "eval"`},
		{rows: line(), overrides: "['2501.00009']\nkind = 'none'", want: `did you mean "2501.00001"`},
		{rows: line(), overrides: "[2501.00001]\nkind = 'none'", want: "needs quotes"},
		{rows: line(), overrides: "['2501.00001']\nvaleu = 1", want: `did you mean "value"`},
		{rows: line(), overrides: "['2501.00001']\nkind = 'threshold'\nvalue = 1", want: "needs op"},
	} {
		options := Options{Split: c.split}
		if c.overrides != "" {
			options.Overrides = file(t, "o.toml", c.overrides)
		}
		if _, err := Load(file(t, "a.jsonl", c.rows), options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func bar(c claim.Claim) string {
	if !isTyped(c) {
		return ""
	}
	return strings.TrimSpace(c.Target() + " " + c.Unit)
}

func TestTyping(t *testing.T) {
	for kind, cases := range map[string]map[string]string{
		"point_estimate": {
			"79.42%":                "79.42 ±5% percent",
			"2.59x":                 "2.59 ±5%",
			"1.71×":                 "1.71 ±5%",
			"8.56 kB":               "8.56 ±5%",
			"−0.20":                 "-0.2 ±5%",
			"1.259e-6":              "1.259e-06 ±5%",
			"77.0% +/- 1.8":         "77 ±1.8 percent",
			"891.7 ± 19.1":          "891.7 ±19.1",
			"0.904×10^-2 (0.00904)": "0.00904 ±5%",
			"~46% (Table 1)":        "46 ±5% percent",
			"0 ± 0.1":               "0 ±0.1",
			"":                      "",
			"0":                     "",
			"1,234":                 "",
			"3,5":                   "",
			"7M":                    "",
			"2 million":             "",
			"10x lower":             "",
			"70-75%":                "",
			"0.9 (0.8 on B)":        "",
			"5 ± 2%":                "",
			"5e-3 ± 1":              "",
			"1e999":                 "",
			"1e3×10^2":              "",
			"81 vs 79":              "",
			">80":                   "",
			"3 dB ± 2%":             "",
		},
		"threshold": {
			">80% (vs ~73%)":           "> 80 percent",
			"≤ 1e-3":                   "<= 0.001",
			">50% black-box ASR":       "> 50 percent",
			"7.5":                      "",
			">1,000":                   "",
			">5k":                      "",
			"> 2 million":              "",
			">3% higher than A":        "",
			">= 0.9 on A; >= 0.7 on B": "",
			">90% or better than A":    "",
			">1 (and B < 2)":           "",
		},
		"range":     {"0.8-1.0": "0.8 to 1", "70 to 75%": "70 to 75 percent", "approx 0.8-1.0": "", "2-1": ""},
		"direction": {"59.53%": ""},
		"":          {"59.53%": ""},
	} {
		for value, want := range cases {
			c, warnings := row{Target: target{Kind: kind, Value: text(value), Metric: "score"}}.typedClaim()
			if got := bar(c); got != want || want == "" && (c.Value != nil || len(warnings) != 1) {
				t.Errorf("%s %q is typed %q (%q), want %q", kind, value, got, warnings, want)
			}
		}
	}
}

func TestAnyLoneNumberIsTypedAsItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		digits := rapid.StringMatching(`-?[1-9]\d{0,3}(\.\d{1,4})?(e-?\d)?`).Draw(t, "digits")
		suffix := rapid.SampledFrom([]string{"", "%", " %", "x", " dB", " (Table 2)"}).Draw(t, "suffix")
		var want float64
		c, _ := row{Target: target{Kind: "point_estimate", Value: text(digits + suffix)}}.typedClaim()
		if json.Unmarshal([]byte(digits), &want) != nil || c.Value == nil || *c.Value != want ||
			(c.Unit == claim.Percent) != strings.Contains(suffix, "%") {
			t.Fatalf("got %+v", c)
		}
	})
}

func TestReportCheck(t *testing.T) {
	const measurement = `{"metric": "ppl", "observed_value": "25.9 (3 seeds)", "reference_value": null, "scope": "val", "evidence": ` +
		`["outputs/a"]}`
	const sound = `{"paper_id": "", "claim": "c", "what_ran": "RAN", "scoring_command": "", "changes_made": "", ` +
		`"blockers": "", "evidence_files": [],
		"measurements": [` + measurement + `], "agent_assessment": "reproduced"}`
	check := load(t, file(t, "a.jsonl", line()), Options{})[0].Report.Check
	for _, c := range []struct {
		changes []string
		want    string
	}{
		{nil, ""},
		{[]string{`{"paper_id"`, "```json\n" + `{"paper_id"`, "RAN", "The first try failed to reproduce the baseline."}, ""},
		{[]string{`"reproduced"`, `"could_not_run"`, measurement, ""}, ""},
		{[]string{sound, "Done."}, "not a JSON object"},
		{[]string{`"claim": "c",`, `"claim": "c"`}, "not valid JSON"},
		{[]string{`"claim": "c",`, ""}, "lacks claim"},
		{[]string{`"claim": "c",`, `"claim": "c", "extra": 1,`}, `may not have "extra"`},
		{[]string{`"25.9 (3 seeds)"`, "25.9"}, "observed_value must be of the type string"},
		{[]string{`"evidence_files": []`, `"evidence_files": null`}, "evidence_files must be"},
		{[]string{`"reproduced"`, `"yes"`}, "must be one of"},
		{[]string{`["outputs/a"]`, "[]"}, "names no evidence"},
		{[]string{measurement, ""}, "no measurement"},
		{[]string{"25.9", "31.0"}, "no observed_value meets"},
		{[]string{"RAN", "We could not reproduce the result."}, "could not reproduce the result"},
		{[]string{"RAN", "It ran. The claim is reproduced.", `"reproduced"`, `"not_reproduced"`}, "The claim is reproduced"},
	} {
		got := strings.Join(check(strings.NewReplacer(c.changes...).Replace(sound)), "; ")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%q gave %q, want %q", c.changes, got, c.want)
		}
	}
}
