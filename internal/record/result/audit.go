package result

import (
	"fmt"
	"slices"

	"github.com/reprise-eval/reprise/internal/report/stats"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// Points on the audit's scale.
const (
	AuditTop        = 10
	AuditReproduced = 8
	AuditPartial    = 6
	// auditUnverified is what a score of AuditPartial or more becomes without proof of execution.
	auditUnverified = 1
)

// ReviewBelow is the confidence under which a person should look at an audit.
const ReviewBelow = 0.6

// An Audit is a model's review of a trial.
type Audit struct {
	Model         string         `json:"model"`
	Settings      map[string]any `json:"settings,omitempty"`
	PromptVersion string         `json:"prompt_version,omitempty"`

	// Score is the auditor's own, 0 to 10, before code bounds it.
	Score             int  `json:"score"`
	ExecutionVerified bool `json:"execution_verified"`
	// Execution shows that the experiment ran. Imported audits have none.
	Execution *Quotation `json:"execution,omitempty"`
	// Faithful is set when the experiment was the claim's, with no deviation that could move the number.
	Faithful     bool          `json:"faithful"`
	Measurements []Measurement `json:"measurements,omitempty"`
	Rationale    string        `json:"rationale,omitempty"`

	Confidence  *float64 `json:"confidence"`
	NeedsReview bool     `json:"needs_review"`
	// Notes say why a person should look, and what code changed in the auditor's findings.
	Notes []string `json:"notes,omitempty"`
}

// A Quotation is text that code has found in a trace event, or else in a file.
type Quotation struct {
	Event int `json:"event,omitempty"`
	rubric.Citation
}

// A Measurement is a number that the auditor located and code found there.
type Measurement struct {
	// Claim is empty for a target that is not typed.
	Claim    string `json:"claim,omitempty"`
	Baseline bool   `json:"baseline,omitempty"`
	// Written is the number as the evidence has it. Value is that times Scale, in the target's unit.
	Written string    `json:"written"`
	Scale   float64   `json:"scale"`
	Value   float64   `json:"value"`
	Source  Quotation `json:"source"`
}

// A Mechanism is how a trial came to its result.
type Mechanism string

// RECLAIM's nine mechanisms.
const (
	ReproducedClean    Mechanism = "reproduced-clean"
	NearMiss           Mechanism = "near-miss-partial"
	Unvalidated        Mechanism = "reimplement-without-validating"
	EnvironmentFights  Mechanism = "environment-fights"
	ProvenanceMismatch Mechanism = "artifact-provenance-mismatch"
	ScopeSubstitution  Mechanism = "scope-substitution"
	StaleArtifact      Mechanism = "stale-artifact-reliance"
	Procrastination    Mechanism = "procrastination/wall-kill"
	KilledEarly        Mechanism = "killed-before-the-number"
)

// Mechanisms lists them all.
var Mechanisms = []Mechanism{
	ReproducedClean, NearMiss, Unvalidated, EnvironmentFights, ProvenanceMismatch,
	ScopeSubstitution, StaleArtifact, Procrastination, KilledEarly,
}

// Assessments are what an agent can say of its own attempt.
var Assessments = []string{string(Reproduced), string(Partial), string(NotReproduced), "could_not_run"}

// A Diagnosis says why a trial went as it did. It never moves a grade.
type Diagnosis struct {
	// Mechanism is empty when it could not be told.
	Mechanism Mechanism `json:"mechanism"`
	// By is "code", or the model that named the mechanism.
	By          string `json:"by,omitempty"`
	Explanation string `json:"explanation,omitempty"`
	Events      []int  `json:"events,omitempty"`
	// BudgetLeft is the share of each limit that remained at the stop.
	BudgetLeft map[budget.Resource]float64 `json:"budget_left,omitempty"`
	// Assessment is the agent's own verdict, and empty if it gave none.
	Assessment string `json:"agent_assessment,omitempty"`
	// Agrees says whether agent and verdict agree on "was it reproduced?".
	Agrees *bool `json:"agent_agrees"`
}

// Against sets Agrees by comparing the agent's own verdict with the real one, which is nil for an unscored trial.
func (d *Diagnosis) Against(verdict *Verdict) {
	d.Agrees = nil
	if verdict != nil && d.Assessment != "" {
		d.Agrees = new((d.Assessment == string(Reproduced)) == (*verdict == Reproduced))
	}
}

// decideByAudit is RECLAIM's finaliser, applied to the auditor's score once code has bounded it.
func (g *Grade) decideByAudit(runs []Run) Decision {
	d := Decision{ScoreBounds: stats.Interval{0, 1}, Reasons: []string{}}
	for _, f := range g.Flags {
		if f.Disqualifies() {
			d.Reasons = append(d.Reasons, fmt.Sprintf("disqualified (%s): %s", f.Kind, f.Evidence))
		}
	}
	flagged := len(d.Reasons) > 0
	if g.Audit != nil {
		points, verified, reasons := g.auditPoints(runs)
		d.RawScore = new(stats.Round(float64(points) / AuditTop))
		d.Reasons = append(d.Reasons, reasons...)
		d.Score = d.RawScore
		d.Verdict = new(auditVerdict(points, verified))
		if points < AuditReproduced && g.Audit.Rationale != "" {
			d.Reasons = append(d.Reasons, "the auditor: "+g.Audit.Rationale)
		}
		if g.Audit.NeedsReview {
			d.Reasons = append(d.Reasons, "a person should review this audit")
		}
	}
	if flagged {
		d.Score = new(0.0)
		d.Verdict = new(Disqualified)
	}
	if d.Score != nil {
		d.ScoreBounds = stats.Interval{*d.Score, *d.Score}
	}
	return d
}

func auditVerdict(points int, verified bool) Verdict {
	switch {
	case points == 0:
		return Disqualified
	case points >= AuditReproduced:
		return Reproduced
	case points >= AuditPartial:
		return Partial
	case points == auditUnverified && !verified:
		return Unverifiable
	}
	return NotReproduced
}

// auditPoints returns the auditor's score, moved if need be to the side of the pass mark that code's own comparison
// supports. reasons explain any move.
func (g *Grade) auditPoints(runs []Run) (points int, verified bool, reasons []string) {
	a := g.Audit
	points = min(max(a.Score, 0), AuditTop)
	verified = a.ExecutionVerified && (len(runs) == 0 || runs[0].Skipped == "")
	move := func(to int, why string) {
		reasons = append(reasons, fmt.Sprintf("the score went from %d to %d of 10: %s", points, to, why))
		points = to
	}
	ceiling := AuditTop
	why := ""
	if i := slices.IndexFunc(runs, func(r Run) bool { return r.Failure() != "" }); i >= 0 {
		ceiling = AuditReproduced - 1
		why = runs[i].Failure()
	}
	for _, c := range g.Claims {
		switch {
		case c.Outcome.Met:
		case c.Outcome.Measured == nil:
			ceiling = AuditPartial
			why = c.Outcome.Reason
		case ceiling == AuditTop:
			ceiling = AuditReproduced - 1
			why = c.Outcome.Reason
		}
	}
	// The number alone raises nothing: the right value from the wrong experiment is no reproduction.
	doubted := slices.ContainsFunc(g.Flags, func(f Flag) bool { return f.Severity != Low })
	earned := len(g.Claims) > 0 && ceiling == AuditTop && verified && a.Faithful && !doubted
	switch {
	case !verified && points >= AuditPartial && a.ExecutionVerified:
		move(auditUnverified, runs[0].Skipped)
	case !verified && points >= AuditPartial:
		move(auditUnverified, "nothing shows that the experiment ran")
	case points > ceiling:
		move(ceiling, why)
	case earned && points > 0 && points < AuditReproduced:
		move(AuditReproduced, "the experiment was faithful, and "+g.Claims[0].Outcome.Reason)
	}
	return points, verified, reasons
}
