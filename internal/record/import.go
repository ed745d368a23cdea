package record

import "github.com/reprise-eval/reprise/internal/record/result"

// Import makes a job of runs that another harness made.
func Import(dir, version string, runs []result.Imported) (*Job, error) {
	plans := make([]Plan, len(runs))
	for i, run := range runs {
		t := run.Trial
		plans[i] = Plan{
			Suite:      t.Suite,
			Protocol:   t.Protocol,
			Task:       t.Task,
			TaskDigest: t.TaskDigest,
			Tier:       result.OrEmpty(t.Tier),
			Area:       result.OrEmpty(t.Area),
			Agent:      t.Agent,
			Model:      result.OrEmpty(t.Model),
			Attempt:    t.Attempt,
		}
	}
	AssignIDs(plans)
	j, err := Create(dir, Header{Version: version, Plans: plans})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	for i, run := range runs {
		rec := j.Trial(plans[i])
		run.Trial.ImportedID = run.Trial.ID
		run.Trial.ID = rec.ID
		if run.Grade != nil {
			if err := rec.AddGrade(run.Grade); err != nil {
				return nil, err
			}
			run.Trial.GradeID = run.Grade.ID
		}
		if err := rec.SaveSummary(run.Trial); err != nil {
			return nil, err
		}
	}
	return j, nil
}

// Graded returns every trial with its current grade.
func (j *Job) Graded() ([]result.Imported, error) {
	summaries, err := j.Summaries()
	runs := make([]result.Imported, len(summaries))
	for i, summary := range summaries {
		runs[i].Trial = summary
		if runs[i].Grade, err = j.Trial(j.Plans[i]).Grade(summary.GradeID); err != nil {
			return nil, err
		}
	}
	return runs, err
}
