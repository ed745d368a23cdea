package trial

import (
	"context"
	"fmt"
	"maps"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// judge returns the verdicts on the leaves that need a model. They hold even beside an error.
func (r *run) judge(ctx context.Context) (map[string]rubric.Verdict, error) {
	verdicts := map[string]rubric.Verdict{}
	if len(r.task.Rubric.JudgedLeaves()) == 0 || result.NothingToReplay(r.task.Protocol, r.runs) {
		return verdicts, nil
	}
	meter, recorder := r.gradingMeter(), r.recorder(result.StageGrade)
	defer r.bookGrading(meter)
	config := judge.Config{
		Votes: r.Grading.Votes, OneLeaf: r.Grading.OneLeaf, Meter: meter, Trace: recorder, CacheDir: r.record.Job.Path("cache", "verdicts"),
		Grading: fmt.Sprintf("%s from event %d", r.record.ID, r.history.journal.GradingFrom),
	}
	for _, m := range r.Grading.Judges {
		config.Models = append(config.Models, r.grader(m, meter, recorder))
	}
	found, err := judge.Grade(ctx, config, judge.Case{
		Task:       r.task,
		Store:      r.record.Job.Store,
		Submission: r.submission,
		Runs:       r.runs,
		Scratch:    r.scratch,
	})
	maps.Copy(verdicts, found.Leaves)
	r.grade.Judge, r.grade.Flags = found.Judge, append(r.grade.Flags, found.Flags...)
	return verdicts, err
}
