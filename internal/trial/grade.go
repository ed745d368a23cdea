package trial

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

func (r *run) checker() codegrade.Checker {
	c := codegrade.Checker{Store: r.record.Job.Store}
	if r.task.Replay != nil {
		c.Outputs = r.task.Replay.Outputs
	}
	return c
}

// gradeEvidence adds the judge's verdicts to what code decided.
func (r *run) gradeEvidence(ctx context.Context) error {
	r.grade.Claims, r.graded = r.found.Claims, true
	if r.task.Rubric == nil {
		return nil
	}
	verdicts, err := r.judge(ctx)
	maps.Copy(verdicts, r.found.Leaves) // no verdict overrules a check
	r.grade.Rubric = r.task.Rubric.Grade(verdicts)
	return err
}

// saveGrade decides the grade and records it. If a fault cut grading short, it
// still says what is known, and has no score.
func (r *run) saveGrade(fault error) error {
	g, s := r.grade, &r.summary
	g.Time, g.Decision = time.Now().UTC(), g.Decide(r.runs)
	if fault != nil {
		g.Score, g.RawScore, g.Verdict = nil, nil, nil
	}
	if err := r.diagnose(); err != nil {
		return err
	}
	if err := r.record.AddGrade(g); err != nil {
		return err
	}
	s.Apply(g)
	if fault == nil && g.Score == nil {
		r.stage = result.StageGrade
		return &result.Error{Kind: Unjudged, Message: unjudged(g.Rubric)}
	}
	return nil
}

func unjudged(tree *rubric.Graded) string {
	var reasons []string
	for leaf := range tree.Leaves() {
		if leaf.Score == nil {
			reasons = append(reasons, leaf.ID+": "+leaf.Reason)
		}
	}
	return fmt.Sprintf("%d leaves are unjudged; the first is %s", len(reasons), strings.Join(reasons[:min(len(reasons), 1)], ""))
}
