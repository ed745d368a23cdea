package trial

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/stage/audit"
	"github.com/reprise-eval/reprise/internal/task"
)

func (r *run) auditCase() audit.Case {
	attempt := *r.attempt
	attempt.Submission = r.submission
	return audit.Case{
		Task: r.task, Store: r.record.Job.Store, Attempt: attempt, Runs: r.runs,
		Events: r.record.Events(attempt.FirstEvent), Claims: r.grade.Claims, Flags: r.grade.Flags,
	}
}

// audit reads the trace in code, and then has the auditor, if there is one, review the trial.
func (r *run) audit(ctx context.Context) error {
	g := r.grade
	flags, audited, err := audit.Trace(r.auditCase().Events, r.task, &evidence.Tree{Store: r.record.Job.Store, Snapshot: r.submission})
	if err != nil {
		return err
	}
	g.Audited, g.Flags = audited, append(g.Flags, flags...)
	if r.Grading.Auditor == nil {
		return nil
	}
	meter, recorder := r.gradingMeter(), r.recorder(result.StageAudit)
	defer r.bookGrading(meter)
	config := audit.Config{
		Model:   r.grader(*r.Grading.Auditor, meter, recorder),
		Meter:   meter,
		Trace:   recorder,
		Shell:   r.auditorShell,
		Scratch: r.scratch,
	}
	found, err := audit.Review(ctx, config, r.auditCase())
	unusable := errors.Is(err, audit.ErrNoAudit) || model.KindOf(err) == model.ContextOverflow || model.KindOf(err) == model.Declined
	switch {
	case unusable && !r.task.Protocol.ScoredByAudit():
		// Here the score does not come from the auditor, so it stands without one, and the record says so.
		recorder.Record(trace.Note{Topic: "fault", Text: err.Error()})
		r.downgrade("The auditor gave no usable reply, so no model audited this trial.")
		return nil
	case unusable:
		return &result.Error{Kind: Unaudited, Message: err.Error()}
	case err != nil:
		return err
	}
	g.Audited = true
	g.Audit = found.Audit
	g.Diagnosis = found.Diagnosis
	g.Flags = append(g.Flags, found.Flags...)
	g.Claims = slices.Concat(g.Claims, found.Claims)
	return nil
}

// auditorShell starts an offline sandbox that holds a copy of the submission.
func (r *run) auditorShell(ctx context.Context) (sandbox.Sandbox, error) {
	env, err := r.environment(ctx)
	if err != nil {
		return nil, err
	}
	workspace := filepath.Join(r.scratch, "audit")
	if err := r.record.Job.Store.Restore(ctx, r.submission, workspace); err != nil {
		return nil, err
	}
	env.Spec.Workdir = task.SubmissionDir
	env.Spec.Mounts = slices.Concat(env.Spec.Mounts, []sandbox.Mount{{Source: workspace, Target: task.SubmissionDir}},
		machine.ReadOnly(slices.Concat(r.task.Inputs, env.Inputs)))
	return env.Backend.Start(ctx, env.Spec)
}

// diagnose says why the trial went as it did, once the verdict is known.
func (r *run) diagnose() (err error) {
	r.grade.Diagnosis, err = audit.Diagnose(r.auditCase(), r.grade.Verdict, r.grade.Diagnosis)
	return err
}
