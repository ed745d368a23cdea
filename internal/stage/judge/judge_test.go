package judge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/report/stats"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/stage/judge/judgetest"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

func TestSmallCaseTakesOneCall(t *testing.T) {
	checked := leaf(rubric.Validation, "decided by code")
	checked.Check = "true"
	c := lineFit(t, leaf(rubric.CodeDevelopment, "code is good"), leaf(rubric.CodeDevelopment, "code is absent"),
		parent("The experiment", leaf(rubric.CodeExecution, "run is good"), leaf(rubric.ResultAnalysis, "result is good")), checked)
	for _, id := range []string{"local/judge", "openai/judge", "anthropic/judge"} {
		b := newBench(t, passGood, options{id: id})
		f := b.grade(t, c)
		wantOutcomes(t, c, f, "1 0 1 1")
		calls := b.Calls()
		if len(calls) != 1 || calls[0].Schema == nil || len(calls[0].Tools) > 0 || len(f.Leaves) != 4 || len(f.Flags) > 0 {
			t.Fatalf("%s: %d calls, findings %+v", id, len(calls), f)
		}
		prompt := calls[0].Last().Text()
		wantText(t, prompt, "The slope is one half.", "Skip the appendix.", "Any solver will do.",
			"Parent: The experiment", `"code#2"`, "0.498", "fitted 20 points")
		if strings.Contains(prompt, "stale") || strings.Contains(prompt, "decided by code") {
			t.Errorf("the judge saw a shipped output or a leaf that code decides:\n%s", prompt)
		}
		wantText(t, notes(f), "1 file of the submission that the replay removes")
		if body := string(calls[0].Body); strings.LastIndex(body, `"reason":{`) > strings.LastIndex(body, `"verdict":{`) {
			t.Errorf("%s: the schema asks for the verdict before its reason", id)
		}
	}
}

func TestOneLeafTakesThreeCalls(t *testing.T) {
	c := lineFit(t, leaf(rubric.CodeDevelopment, "first is good"),
		leaf(rubric.CodeDevelopment, "second is absent"), leaf(rubric.ResultAnalysis, "third is good"))
	b := newBench(t, passGood, options{})
	b.OneLeaf, b.Concurrency = true, 1
	wantOutcomes(t, c, b.grade(t, c), "1 0 1")
	calls := b.Calls()
	if len(calls) != 9 {
		t.Fatalf("%d calls", len(calls))
	}
	code, results := calls[4].Last().Text(), calls[7].Last().Text()
	wantText(t, code, "Earlier: first is good", "import statistics", "python3 fit.py")
	wantText(t, results, "0.498", "fitted 20 points")
	if strings.Contains(code, "fitted 20 points") || strings.Contains(code, "third is good") ||
		strings.Contains(results, "import statistics") {
		t.Error("a leaf was shown what its category or place does not call for")
	}
}

func TestUnusableReplyIsAskedAgainThenUnjudged(t *testing.T) {
	entry := func(fields string) string {
		return `{"verdicts": [{"id": "code", "reason": "r", "citations": [{"file": "fit.py", "first_line": 4, "last_line": ` +
			`4, "quote": "import statistics"}], ` + fields + `}]}`
	}
	c := lineFit(t, leaf(rubric.CodeDevelopment, "code is there"))
	for name, reply := range map[string]string{
		"prose":            "It looks fine to me. PASS",
		"nothing":          "",
		"cut short":        entry(`"verdict": "pass"`)[:60],
		"another word":     entry(`"verdict": "INCORRECT"`),
		"a longer word":    entry(`"verdict": "not pass"`),
		"both words":       entry(`"verdict": "pass/fail"`),
		"a boolean":        entry(`"verdict": true`),
		"no verdict":       entry(`"confidence": 1`),
		"the key twice":    entry(`"verdict": "fail", "verdict": "pass"`),
		"two replies":      entry(`"verdict": "fail"`) + entry(`"verdict": "pass"`),
		"a fraction":       entry(`"verdict": "partial", "fraction": 0.5`),
		"a pass in part":   entry(`"verdict": "pass", "fraction": 0.5`),
		"another leaf":     strings.Replace(entry(`"verdict": "pass"`), `"code"`, `"other"`, 1),
		"only in thinking": "<think>" + entry(`"verdict": "pass"`) + "</think>",
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, says(reply), options{})
			f := b.grade(t, c)
			wantOutcomes(t, c, f, "?")
			if v := f.Leaves["1"]; len(b.Calls()) != 3 || v.Reason == "" || !strings.Contains(reply, v.Raw) ||
				(v.Raw == "") != (reply == "") {
				t.Fatalf("%d calls, verdict %+v", len(b.Calls()), v)
			}
			wantText(t, string(b.Calls()[2].Body), `"enum":["code"]`)
		})
	}
	wantOutcomes(t, c, newBench(t, says("Here it is:\n```json\n"+entry(`"verdict": "Pass"`)+"\n```"), options{}).grade(t, c), "1")
}

func TestSecondTryHearsTheObjectionAndOnlyTheLeafAtFault(t *testing.T) {
	c := lineFit(t, leaf(rubric.CodeDevelopment, "a is there"), leaf(rubric.CodeDevelopment, "b is there"))
	b := newBench(t, func(call modeltest.Call) modeltest.Answer {
		if strings.Contains(call.Last().Text(), `does not contain "import torch"`) {
			return passAll(call)
		}
		return judgetest.Reply(judgetest.Entry{
			ID:        "a",
			Reason:    "No.",
			Verdict:   "fail",
			Citations: []rubric.Citation{cite("nowhere.py", 1, "invented text")},
		},
			judgetest.Entry{ID: "b", Reason: "Yes.", Verdict: "pass", Citations: []rubric.Citation{cite("fit.py", 4, "import torch")}})
	}, options{})
	f := b.grade(t, c)
	wantOutcomes(t, c, f, "0 1")
	if got := b.asked(); !slices.Equal(got, []string{"a", "b", "b"}) || len(f.Leaves["1"].Citations) > 0 {
		t.Errorf("asked about %v, and kept %+v", got, f.Leaves["1"])
	}
}

func TestUnjudgedLeafLeavesBounds(t *testing.T) {
	c := lineFit(t, parent("Both", leaf(rubric.CodeDevelopment, "a is there"), leaf(rubric.CodeDevelopment, "b upsets the server")))
	b := newBench(t, func(call modeltest.Call) modeltest.Answer {
		if strings.Contains(call.Last().Text(), "upsets") {
			return modeltest.Answer{Status: http.StatusBadRequest}
		}
		return passAll(call)
	}, options{})
	root := c.Task.Rubric.Grade(b.grade(t, c).Leaves)
	if root.Bounds != (stats.Interval{0.5, 1}) || root.Score != nil || root.Children[0].Score != nil {
		t.Errorf("the root is %+v", root)
	}
}

func TestAReplyThatTheVendorStoppedDecidesNothing(t *testing.T) {
	c := lineFit(t, leaf(rubric.CodeDevelopment, "a is there"), leaf(rubric.CodeDevelopment, "b upsets the filter"))
	b := newBench(t, func(call modeltest.Call) modeltest.Answer {
		a := passAll(call)
		a.Declined = strings.Contains(call.Last().Text(), "upsets")
		return a
	}, options{})
	wantOutcomes(t, c, b.grade(t, c), "1 ?")
}

func TestTruncatedReplyKeepsItsWholeVerdicts(t *testing.T) {
	c := lineFit(t, manyLeaves(10)...)
	b := newBench(t, func(call modeltest.Call) modeltest.Answer {
		a := passAll(call)
		if len(a.Text) > 900 {
			a.Text, a.Truncated = a.Text[:900], true
		}
		return a
	}, options{})
	wantOutcomes(t, c, b.grade(t, c), "1 1 1 1 1 1 1 1 1 1")
	if n := len(b.Calls()); n > 3 {
		t.Errorf("%d calls", n)
	}
}

func TestSubtreeScoresAFraction(t *testing.T) {
	c := lineFit(t, leaf(rubric.Subtree, "part (weight: 1)\n| a (weight: 1)\n| b (weight: 3)"))
	for fraction, want := range map[float64]string{0.25: "0.25", 7: "?", -1: "?"} {
		b := newBench(t, func(modeltest.Call) modeltest.Answer {
			return judgetest.Reply(judgetest.Entry{
				ID:        "part",
				Reason:    "Only a.",
				Verdict:   "partial",
				Fraction:  fraction,
				Citations: []rubric.Citation{cite("fit.py", 4, "import statistics")},
			})
		}, options{})
		wantOutcomes(t, c, b.grade(t, c), want)
	}
}

func TestBadKeyStopsAtTheFirstCall(t *testing.T) {
	c := lineFit(t, manyLeaves(200)...)
	b := newBench(t, func(modeltest.Call) modeltest.Answer { return modeltest.Answer{Status: http.StatusUnauthorized} }, options{})
	f, err := judge.Grade(t.Context(), b.Config, c)
	if model.KindOf(err) != model.BadKey || len(b.Calls()) != 1 || strings.Trim(outcomes(c, f), "? ") != "" || len(f.Leaves) != 200 {
		t.Errorf("%v after %d calls: %s", err, len(b.Calls()), outcomes(c, f))
	}
}

func TestCapIsHardAndLeavesTheLightestLeaves(t *testing.T) {
	leaves := manyLeaves(2000)
	for i := 399; i < len(leaves); i += 400 {
		leaves[i].Weight = 10_000
	}
	c, cache := lineFit(t, leaves...), t.TempDir()
	price := model.Settings{InputPrice: new(10.0), OutputPrice: new(30.0)}
	judged := 0
	for _, limits := range []budget.Limits{{Tokens: 30_000}, {USD: 0.5}} {
		b := newBench(t, passAll, options{limits: limits, settings: price})
		b.CacheDir = cache
		f, err := judge.Grade(t.Context(), b.Config, c)
		spent, bounds := b.Meter.Spent(), c.Task.Rubric.Grade(f.Leaves).Bounds
		if e, ok := errors.AsType[*budget.Exhausted](err); !ok || !e.Job {
			t.Fatalf("the error is %v", err)
		}
		if limits.Tokens > 0 && spent.ChargedTokens > limits.Tokens || limits.USD > 0 && spent.ChargedUSD > limits.USD {
			t.Errorf("spent %+v under %v", spent, limits)
		}
		judged += len(b.asked())
		if got := strings.Count(outcomes(c, f), "1"); got != judged || len(b.Calls()) < 3 || bounds[0] < 0.95 || bounds[1] != 1 {
			t.Errorf("%d leaves judged and %d paid for, in %d calls; bounds %v", got, judged, len(b.Calls()), bounds)
		}
	}
	b := newBench(t, passAll, options{settings: price})
	b.CacheDir = cache
	if f := b.grade(t, c); strings.Contains(outcomes(c, f), "?") || len(b.asked()) != 2000-judged {
		t.Errorf("resuming asked about %d leaves, after %d were judged", len(b.asked()), judged)
	}
}

func TestCapHoldsWhenEveryReplyIsAsLongAsAllowed(t *testing.T) {
	const limit = 40_000
	b := newBench(t, func(call modeltest.Call) modeltest.Answer {
		var allowed int64
		_, rest, _ := strings.Cut(string(call.Body), `"max_tokens":`)
		if _, err := fmt.Sscanf(rest, "%d", &allowed); err != nil {
			t.Errorf("the request has no limit on its reply: %v", err)
		}
		a := passAll(call)
		a.Usage = &model.Usage{Input: int64(len(call.Body) / 4), Output: allowed}
		return a
	}, options{id: "anthropic/judge", limits: budget.Limits{Tokens: limit}})
	_, err := judge.Grade(t.Context(), b.Config, lineFit(t, manyLeaves(500)...))
	if spent := b.Meter.Spent().ChargedTokens; err == nil || spent > limit || spent < limit/2 {
		t.Errorf("spent %d tokens of %d: %v", spent, limit, err)
	}
}

func TestInterruptedGradingKeepsItsVerdicts(t *testing.T) {
	c := lineFit(t, manyLeaves(50)...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	b := newBench(t, func(call modeltest.Call) modeltest.Answer {
		if judgetest.Leaves(call)[0].ID != "step-0" {
			cancel()
			return modeltest.Answer{Hang: true}
		}
		return passAll(call)
	}, options{})
	b.Concurrency = 1
	f, err := judge.Grade(ctx, b.Config, c)
	if got := outcomes(c, f); !errors.Is(err, context.Canceled) || strings.Count(got, "1") != 25 || strings.Count(got, "?") != 25 {
		t.Errorf("%v: %s", err, got)
	}
}

func TestCachePaysOnlyForWhatChanged(t *testing.T) {
	cache := t.TempDir()
	fresh := func() judge.Case {
		return lineFit(t, leaf(rubric.CodeDevelopment, "a is good"),
			parent("Group", leaf(rubric.CodeDevelopment, "b is good"), leaf(rubric.CodeDevelopment, "c is not")))
	}
	ask := func(c judge.Case, o options, votes int) string {
		b := newBench(t, passGood, o)
		b.CacheDir, b.Votes = cache, votes
		wantOutcomes(t, c, b.grade(t, c), "1 1 0")
		return strings.Join(b.asked(), "")
	}
	if got := ask(fresh(), options{}, 1); got != "abc" {
		t.Fatalf("first asked about %q", got)
	}
	for name, test := range map[string]struct {
		change func(*judge.Case, *options)
		votes  int
		want   string
	}{
		"nothing":     {func(*judge.Case, *options) {}, 1, ""},
		"a weight":    {func(c *judge.Case, _ *options) { c.Task.Rubric.Children[0].Weight = 5 }, 1, ""},
		"the price":   {func(_ *judge.Case, o *options) { o.settings.InputPrice, o.settings.OutputPrice = new(1.0), new(1.0) }, 1, ""},
		"a leaf":      {func(c *judge.Case, _ *options) { c.Task.Rubric.Children[0].Requirements += "!" }, 1, "a"},
		"a parent":    {func(c *judge.Case, _ *options) { c.Task.Rubric.Children[1].Requirements += "!" }, 1, "bc"},
		"a file":      {func(c *judge.Case, _ *options) { *c = with(t, *c, files{"new.py": "x = 1"}) }, 1, "abc"},
		"the exit":    {func(c *judge.Case, _ *options) { c.Runs[0].ExitCode = 1 }, 1, "abc"},
		"the paper":   {func(c *judge.Case, _ *options) { c.Task.Paper[0].Source = write(t, files{"paper.md": "Other."}) }, 1, "abc"},
		"the notes":   {func(c *judge.Case, _ *options) { c.Task.JudgeNotes = "Other." }, 1, "abc"},
		"the model":   {func(_ *judge.Case, o *options) { o.id = "local/other" }, 1, "abc"},
		"the effort":  {func(_ *judge.Case, o *options) { o.settings.Params = map[string]any{"effort": "high"} }, 1, "abc"},
		"a new voter": {func(*judge.Case, *options) {}, 2, "abc"},
	} {
		c, o := fresh(), options{}
		test.change(&c, &o)
		if got := ask(c, o, test.votes); got != test.want {
			t.Errorf("after changing %s, asked about %q, want %q", name, got, test.want)
		}
	}

	entries, _ := filepath.Glob(filepath.Join(cache, "*", "*.json"))
	for _, file := range entries {
		data, err := os.ReadFile(file)
		must(t, err)
		if strings.Contains(string(data), `"score":0`) {
			data = data[:len(data)/2]
		}
		must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(data), `"quote":"`, `"quote":"forged `)), 0o644))
	}
	if got := ask(fresh(), options{}, 1); got != "abc" {
		t.Errorf("with torn and forged entries, asked about %q", got)
	}
}

func TestGradeNamesItsJudge(t *testing.T) {
	c := lineFit(t, leaf(rubric.CodeDevelopment, "a is good"))
	effort := func(level string) options {
		return options{settings: model.Settings{Params: map[string]any{"effort": level}}}
	}
	low := newBench(t, passAll, effort("low")).grade(t, c).Judge
	c.Task.Rubric.Children[0].Weight = 2
	high := newBench(t, passAll, effort("high")).grade(t, c).Judge
	wantText(t, fmt.Sprint(low), "local/judge", "effort:low", "procedure:batched", "votes:1", "sha256:")
	wantText(t, fmt.Sprint(high), "effort:high")
	if low.RubricDigest == high.RubricDigest || low.PromptVersion != judge.PromptVersion {
		t.Errorf("%+v and %+v", low, high)
	}
}

func TestJury(t *testing.T) {
	c := lineFit(t, leaf(rubric.CodeDevelopment, "a is there"))
	jurors := map[rune]script{'1': passAll, '0': failAll, '?': says("Hmm.")}
	for votes, want := range map[string]string{
		"110": "1",
		"100": "0",
		"10":  "0",
		"11?": "1",
		"00?": "0",
		"10?": "?",
		"1?":  "?",
		"??":  "?",
	} {
		var config judge.Config
		for i, vote := range votes {
			config.Models = append(config.Models, newBench(t, jurors[vote], options{id: fmt.Sprintf("local/juror-%d", i)}).Models...)
		}
		f, err := judge.Grade(t.Context(), config, c)
		must(t, err)
		v := f.Leaves["1"]
		if got := outcomes(c, f); got != want || len(v.Votes) != len(votes) || strings.Contains(v.Reason, "tied") != (votes == "10") ||
			(want == "1") != (len(v.Citations) > 0) {
			t.Errorf("votes %s gave %s: %+v", votes, got, v)
		}
		if strings.Contains(votes, "10") {
			wantText(t, notes(f), "split on 1 of 1 leaf, worth 100.0%")
		}
	}
}

func TestEstimate(t *testing.T) {
	c := lineFit(t, manyLeaves(120)...)
	for _, oneLeaf := range []bool{false, true} {
		b := newBench(t, passAll, options{settings: model.Settings{InputPrice: new(1.0), OutputPrice: new(4.0)}})
		b.OneLeaf, b.Votes = oneLeaf, 2
		infos := []model.Info{b.Models[0].Info()}
		calls, tokens, usd, err := judge.Estimate(infos, 2, oneLeaf, c)
		must(t, err)
		if len(b.Calls()) > 0 || usd == nil || *usd < float64(tokens)/1e6 {
			t.Fatalf("the estimate made %d calls and gave the price %v", len(b.Calls()), usd)
		}
		b.grade(t, c)
		if ratio := float64(tokens) / float64(*b.Meter.Spent().InputTokens); calls != len(b.Calls()) || ratio < 0.75 || ratio > 1.25 {
			t.Errorf("one leaf %t: estimated %d calls for %d, and %.2f times the tokens", oneLeaf, calls, len(b.Calls()), ratio)
		}
	}

	unpriced := []model.Info{{ID: "local/judge", ContextTokens: 8192, MaxOutputTokens: 2048}}
	unattempted := judge.Case{Task: lineFit(t, leaf(rubric.CodeDevelopment, "a"), leaf(rubric.ResultAnalysis, "b")).Task}
	if calls, tokens, usd, err := judge.Estimate(unpriced, 1, true, unattempted); calls != 6 || tokens == 0 || usd != nil || err != nil {
		t.Errorf("before an attempt: %d calls, %d tokens, %v, %v", calls, tokens, usd, err)
	}
}
