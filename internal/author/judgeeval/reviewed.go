package judgeeval

import (
	"cmp"
	"context"
	"fmt"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// Reviewed makes an example of each trial in which a person decided some leaves. Load finds a trial's task, for its paper.
func Reviewed(j *record.Job, load func(record.Plan) (*task.Task, error)) (examples []Example, err error) {
	for _, plan := range j.Plans {
		rec := j.Trial(plan)
		var latest *result.Grade
		for _, id := range rec.GradeIDs() {
			if g, err := rec.Grade(id); err != nil {
				return nil, err
			} else if len(g.Labels()) > 0 {
				latest = g
			}
		}
		if latest == nil || !rec.Attempted() {
			continue
		}
		loaded, err := load(plan)
		if err != nil {
			return nil, err
		}
		t := *loaded
		t.Rubric, _ = latest.Rubric.Split()
		t.Replay = latest.Replay
		labels := latest.Labels()
		keepLabelled(t.Rubric, labels)
		freeze := func(context.Context, *evidence.Store) (judge.Case, error) { return recordedCase(rec, latest) }
		examples = append(examples, Example{Name: plan.ID, Task: &t, Labels: labels, freeze: freeze})
	}
	if len(examples) == 0 {
		return nil, fmt.Errorf("no leaf of %s has been reviewed; decide some in `reprise view`", j.Dir)
	}
	return examples, nil
}

// recordedCase returns the submission and the replays that a trial's grade was made from.
func recordedCase(rec record.TrialFolder, grade *result.Grade) (judge.Case, error) {
	attempt, err := rec.Attempt()
	if err != nil {
		return judge.Case{}, err
	}
	c := judge.Case{Store: rec.Job.Store}
	if c.Submission, err = attempt.State(c.Store, grade.Submission); err != nil {
		return c, err
	}
	c.Runs, err = rec.Runs(grade.Runs)
	return c, cmp.Or(err, rec.CheckNotPruned(c.Submission), rec.CheckPartNotPruned(record.Outputs))
}

// keepLabelled gives each unlabelled leaf a trivial check, so that the judge is not paid for verdicts that cannot be compared.
func keepLabelled(tree *rubric.Node, labels map[string]rubric.Verdict) {
	for _, leaf := range tree.JudgedLeaves() {
		if _, ok := labels[leaf.Position]; !ok {
			leaf.Check = "false"
		}
	}
}
