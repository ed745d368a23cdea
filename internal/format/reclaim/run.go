package reclaim

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

type publishedRun struct {
	ID      string  `json:"id"`
	Paper   string  `json:"arxiv_id"`
	Model   string  `json:"model"`
	Tier    string  `json:"tier"`
	Exit    string  `json:"exit_label"`
	Rounds  int     `json:"rounds"`
	Grant   float64 `json:"budget_h100"`
	Spent   float64 `json:"spent_h100"`
	Seconds float64 `json:"duration_s"`
	Tokens  struct {
		Prompt     *int64 `json:"prompt"`
		Cached     *int64 `json:"cached"`
		Completion *int64 `json:"completion"`
	} `json:"tokens"`
	Audit struct {
		Score     any           `json:"score"`
		Verdict   string        `json:"verdict"`
		Flags     []result.Flag `json:"flags"`
		Rationale string        `json:"rationale"`
	} `json:"audit"`
	Mode       string `json:"mode"`
	SelfReport any    `json:"self_report"`
}

var endings = map[string]result.Ending{
	"Finished":         {Reason: result.Stopped},
	"Budget exhausted": result.OutOf(budget.GPUTime),
	"Context limit":    {Reason: result.ContextFull},
	"Time limit":       result.OutOf(budget.Time),
}

func (r publishedRun) imported(t result.Trial, auditor string) result.Imported {
	t.Conditions.Budget.H100Hours = r.Grant
	t.Judge = result.Optional(auditor)
	t.Spent = budget.Spent{
		Seconds: r.Seconds, H100Hours: r.Spent, ModelCalls: r.Rounds,
		InputTokens: r.Tokens.Prompt, CachedTokens: r.Tokens.Cached, OutputTokens: r.Tokens.Completion,
	}
	if r.Exit != "" {
		t.Ending = new(cmp.Or(endings[r.Exit], result.Ending{Reason: strings.ReplaceAll(strings.ToLower(r.Exit), " ", "_")}))
	}
	out := result.NewImported(t, result.Error{
		Stage:   stage.Audit,
		Kind:    "upstream_not_graded",
		Message: "the run's audit has no whole score from 0 to 10",
	})
	score, ok := r.Audit.Score.(float64)
	if !ok || score != math.Trunc(score) || score < 0 || score > result.AuditTop {
		return out
	}
	g := &result.Grade{Audited: true, Diagnosis: &result.Diagnosis{}, Audit: &result.Audit{
		Model: auditor, Score: int(score), Rationale: r.Audit.Rationale,
		// The records keep this only through the verdict that it led to.
		ExecutionVerified: r.Audit.Verdict != string(result.Unverifiable),
	}}
	for _, f := range r.Audit.Flags {
		// Upstream lowers an unknown severity, and its verdicts rest on that.
		if f.Severity != result.High && f.Severity != result.Medium {
			f.Severity = result.Low
		}
		g.Flags = append(g.Flags, result.Flag{Kind: cmp.Or(f.Kind, "unknown"), Severity: f.Severity, Evidence: f.Evidence})
	}
	if slices.Contains(result.Mechanisms, result.Mechanism(r.Mode)) {
		g.Diagnosis.Mechanism = result.Mechanism(r.Mode)
		g.Diagnosis.By = "RECLAIM"
	}
	if r.Grant > 0 {
		g.Diagnosis.BudgetLeft = map[budget.Resource]float64{budget.GPUTime: min(max(1-r.Spent/r.Grant, 0), 1)}
	}
	if own, _ := r.SelfReport.(string); slices.Contains(result.Assessments, own) {
		g.Diagnosis.Assessment = own
	}
	out.Apply(g)
	g.Diagnosis.Against(g.Verdict)
	if ours := string(*g.Verdict); r.Audit.Verdict != "" && r.Audit.Verdict != ours {
		out.Trial.AddDowngrades(downgrade.New(downgrade.ImportDisagrees, "the record's verdict is %s, but its score and flags give %s",
			plaintext.Line(r.Audit.Verdict, 40), ours))
	}
	return out
}
