package judgeeval

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/report/stats"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/stage/replay"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// A Report says how well a judge did.
type Report struct {
	Format int `json:"format"`
	// Judge is the models and settings, without the parts that belong to one example.
	Judge     *result.Judge `json:"judge"`
	Aggregate Scores        `json:"aggregate_metrics"`
	Baselines Baselines     `json:"baselines"`
	Results   []Result      `json:"results"`
	// Skipped says for each example that counts nowhere why it does not.
	Skipped map[string]string `json:"skipped"`
	// Spent leaves out verdicts that came from the cache.
	Spent budget.Spent `json:"spent"`
	// Error says why judging stopped early.
	Error *string `json:"error"`
}

// A Result is the measure on one example.
type Result struct {
	Example       string         `json:"example"`
	ExpectedScore *float64       `json:"expected_score"`
	Score         *float64       `json:"score"`
	ScoreBounds   stats.Interval `json:"score_bounds"`
	Metrics       Scores         `json:"metrics"`
	Baselines     Baselines      `json:"baselines"`
	// Misses are the leaves that were judged wrongly or not at all.
	Misses []Miss        `json:"misses"`
	Flags  []result.Flag `json:"flags"`
	Notes  []string      `json:"notes"`
	Spent  budget.Spent  `json:"spent"`
}

// A Miss is a labelled leaf whose verdict is not its label.
type Miss struct {
	Position string  `json:"position"`
	ID       string  `json:"id"`
	Label    float64 `json:"label"`
	rubric.Verdict
}

// A Runner has a judge grade examples.
type Runner struct {
	// Judge is the judge under test, with models that are not yet metered.
	Judge judge.Config
	// Backend and Base make the sandbox for examples that need a replay.
	Backend sandbox.Backend
	Base    sandbox.Spec
	// Scratch is an empty folder for evidence and workspaces.
	Scratch string
	// Progress, if set, is called as each example ends.
	Progress func(Result)
}

// Run judges the examples in turn. If an error stops it, the report still holds,
// with the remaining leaves unjudged.
func (r Runner) Run(ctx context.Context, examples []Example) (Report, error) {
	if r.Judge.Trace == nil {
		r.Judge.Trace = trace.Discard
	}
	report := Report{Format: result.Format, Results: []Result{}, Skipped: map[string]string{}, Spent: budget.Nothing()}
	var outcomes []outcome
	var counted []Example
	var stopped error
	for _, e := range examples {
		if e.Problem != "" {
			report.Skipped[e.Name] = e.Problem
			continue
		}
		var findings judge.Findings
		spent, reached := budget.Nothing(), stopped == nil
		if reached {
			findings, spent, stopped = r.judge(ctx, e)
			if stopped != nil {
				stopped = fmt.Errorf("%s: %w", e.Name, stopped)
				report.Error = new(stopped.Error())
			}
		}
		if j := findings.Judge; j != nil {
			report.Judge = &result.Judge{Models: j.Models, Settings: j.Settings, PromptVersion: j.PromptVersion}
		}
		res := resultOf(e, findings, spent)
		report.Results = append(report.Results, res)
		report.Spent = report.Spent.Plus(spent)
		outcomes = append(outcomes, outcome{e, findings.Leaves})
		counted = append(counted, e)
		if reached && r.Progress != nil {
			r.Progress(res)
		}
	}
	report.Aggregate = score(outcomes)
	report.Baselines = BaselinesOf(counted...)
	return report, stopped
}

func (r Runner) judge(ctx context.Context, e Example) (judge.Findings, budget.Spent, error) {
	c, err := r.evidence(ctx, e)
	if err != nil {
		return judge.Findings{}, budget.Nothing(), err
	}
	config := r.Judge
	config.Meter = budget.NewMeter(budget.Limits{}, r.Judge.Meter)
	config.Models = nil
	for _, m := range r.Judge.Models {
		config.Models = append(config.Models, model.Metered(m, config.Meter, config.Trace))
	}
	findings, err := judge.Grade(ctx, config, c)
	return findings, config.Meter.Spent(), err
}

func (r Runner) store() *evidence.Store {
	return evidence.NewStore(filepath.Join(r.Scratch, "evidence"))
}

// evidence returns what the judge is shown of an example, replaying it first if it needs that.
func (r Runner) evidence(ctx context.Context, e Example) (judge.Case, error) {
	c, err := e.storedCase(ctx, r.store())
	if err != nil || !e.NeedsReplay() {
		return c, err
	}
	replayer := replay.Replayer{
		Spec:        e.Task.Replay,
		Environment: environment.Ready{Backend: r.Backend, Spec: r.Base},
		Store:       c.Store,
		Trace:       r.Judge.Trace,
		Scratch:     r.Scratch,
	}
	run, err := replayer.Run(ctx, replay.Request{Submission: c.Submission, Inputs: e.Task.Inputs, Seed: 1})
	if err != nil {
		return c, err
	}
	c.Runs = []result.Run{run}
	return c, e.confirm(ctx, c.Store, run)
}

func resultOf(e Example, findings judge.Findings, spent budget.Spent) Result {
	graded := e.Task.Rubric.Grade(findings.Leaves)
	res := Result{
		Example: e.Name, ExpectedScore: e.Task.Rubric.Grade(e.Labels).Score, Score: graded.Score, ScoreBounds: graded.Bounds,
		Metrics: score([]outcome{{e, findings.Leaves}}), Baselines: BaselinesOf(e),
		Misses: []Miss{}, Flags: append([]result.Flag{}, findings.Flags...), Notes: []string{}, Spent: spent,
	}
	if findings.Judge != nil {
		res.Notes = append(res.Notes, findings.Judge.Notes...)
	}
	for leaf := range graded.Leaves() {
		if label := e.Labels[leaf.Position].Score; label != nil && (leaf.Score == nil || *leaf.Score != *label) {
			res.Misses = append(res.Misses, Miss{leaf.Position, leaf.ID, *label, leaf.Verdict})
		}
	}
	return res
}

// An Estimate is what Run would take. USD is nil if a model has no price.
type Estimate struct {
	Examples    int      `json:"examples"`
	Calls       int      `json:"judge_calls"`
	InputTokens int64    `json:"judge_input_tokens"`
	USD         *float64 `json:"usd"`
}

// Estimate returns the cost of Run, without running or contacting anything.
func (r Runner) Estimate(ctx context.Context, infos []model.Info, examples []Example) (Estimate, error) {
	total := Estimate{USD: new(0.0)}
	for _, e := range examples {
		if e.Problem != "" {
			continue
		}
		c, err := e.storedCase(ctx, r.store())
		if err != nil {
			return total, fmt.Errorf("%s: %w", e.Name, err)
		}
		calls, tokens, usd, err := judge.Estimate(infos, r.Judge.Votes, r.Judge.OneLeaf, c)
		if err != nil {
			return total, fmt.Errorf("%s: %w", e.Name, err)
		}
		total.Examples++
		total.Calls += calls
		total.InputTokens += tokens
		total.USD = budget.AddKnown(total.USD, usd)
	}
	return total, nil
}
