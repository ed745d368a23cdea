package cli

import (
	"fmt"
	"os"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/task/claim"
	"github.com/reprise-eval/reprise/internal/trial"
)

// estimate prints what the session's work would cost. The job is nil if it does not exist yet.
func (s *session) estimate(dir string, j *record.Job) error {
	scratch, err := os.MkdirTemp("", "reprise-estimate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	forecast := trial.Forecast{
		Votes:       s.Votes,
		OneLeaf:     s.OneLeaf,
		Experiments: !s.NoExperiments,
		Perturb:     s.Perturb,
		Job:         j,
		Scratch:     evidence.NewStore(scratch),
	}
	for _, id := range s.Judges {
		forecast.Judges = append(forecast.Judges, s.models[id])
	}
	if id := s.auditor(); id != "" {
		forecast.Auditor = new(s.models[id])
	}
	if s.agent != nil && s.Model != "" {
		forecast.AgentModel = new(s.models[s.Model])
	}
	total := result.Estimate{H100Hours: new(0.0), USD: new(0.0)}
	var trials []result.Trial
	for _, w := range s.work {
		one, err := forecast.Trial(s.cmd.Context(), w.Task, w.Plan)
		if err != nil {
			return fmt.Errorf("%s: %w", w.Task.Name, err)
		}
		total, trials = total.Plus(one), append(trials, w.Plan.Pending())
	}
	if s.json {
		doc := newDocument(dir, trials, result.DefaultKey)
		doc.Estimate = &total
		return writeJSON(s.cmd.OutOrStdout(), doc)
	}
	gpus := "unknown: a task with GPUs has no budget for them"
	dollars := "unknown: a model has no price, or the agent has no budget in dollars or tokens"
	if total.H100Hours != nil {
		gpus = "at most " + claim.Format(*total.H100Hours)
	}
	if total.USD != nil {
		dollars = "about " + report.Dollars(*total.USD) + ", if every attempt uses its whole budget"
	}
	report.Columns(s.cmd.OutOrStdout(), [][]string{
		{"Trials", fmt.Sprint(total.Trials)},
		{"Replays", fmt.Sprint("at most ", total.Replays)},
		{"Judge", fmt.Sprintf("about %s and %d input tokens", plaintext.Count(total.JudgeCalls, "call"), total.JudgeInputTokens)},
		{"Auditor", fmt.Sprintf("about %s and %d input tokens", plaintext.Count(total.AuditCalls, "call"), total.AuditInputTokens)},
		{"H100-hours", gpus},
		{"Cost", dollars},
	})
	fmt.Fprintln(s.cmd.OutOrStdout(), "\nNothing was run or spent.")
	return nil
}
