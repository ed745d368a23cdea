package result

import (
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/report/stats"
	"github.com/reprise-eval/reprise/internal/task/claim"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// Imported is one run of another harness, in our terms.
type Imported struct {
	Trial Trial
	// Grade is nil for a run that was never graded.
	Grade *Grade
	// Trace is the attempt as the other harness told it, if it did. It is not set for an export.
	Trace []trace.Payload
}

// ImportedGradeID names the grade that came with an imported run.
const ImportedGradeID = "imported"

// NewImported starts from a trial that has only its names. It is unscored, for
// the fault given, until a grade with a score is applied.
func NewImported(t Trial, fault Error) Imported {
	t.Status = Unscored
	t.Error = &fault
	t.ScoreBounds = stats.Interval{0, 1}
	t.Reasons = []string{}
	t.Claims = []claim.Outcome{}
	t.Flags = []Flag{}
	t.Fields = downgrade.List{}.Fields()
	return Imported{Trial: t}
}

// Apply decides a grade, and copies it into the trial's summary.
func (i *Imported) Apply(g *Grade) {
	t := &i.Trial
	g.ID = ImportedGradeID
	g.Protocol = t.Protocol
	g.Flags = append([]Flag{}, g.Flags...)
	g.Decision = g.Decide(nil)
	i.Grade = g
	t.GradingSpent = g.Spent
	t.Apply(g)
	if g.Score != nil {
		t.Status = Scored
		t.Error = nil
	}
}
