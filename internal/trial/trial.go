// Package trial takes one attempt at one task through every stage. Each stage
// writes its record once and is skipped when that record exists, so resuming
// and regrading are both just running the trial again.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/stage/replay"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// A Model is where a model is served, and a client for it.
type Model struct {
	Endpoint *model.Endpoint
	Client   model.Model
}

// A Runner holds what all of a job's trials share. It is safe for concurrent use.
type Runner struct {
	Environments environment.Provider
	GPUs         gpu.Pool
	// GPUsElsewhere is set if the pool's are on other machines.
	GPUsElsewhere bool
	// Meter is the whole job's.
	Meter *budget.Meter
	// Tally, if set, keeps Meter up with the job's other processes.
	Tally Tally

	// Agent is nil when every submission is already made. Model is the agent's, if it has one.
	Agent agent.Agent
	Model *Model
	// Rehearsal lets any agent run the clean replay.
	Rehearsal bool
	// StartOver begins unfinished attempts anew instead of from their checkpoints.
	StartOver bool
	// StopLag is how long the signal that stops this process may come after the one that stops its sandboxes.
	StopLag time.Duration

	Grading Grading
	// Until, if set, is the last stage to run.
	Until string
	// Status, if set, is told what each trial is doing.
	Status func(id, stage, detail string)
}

// Grading says how evidence is graded.
type Grading struct {
	// Judges has several models for a jury.
	Judges  []Model
	Votes   int
	OneLeaf bool
	Auditor *Model
	// AtHour, if set, grades the checkpoint nearest that time instead of the final submission.
	AtHour float64
	// Experiments and Perturb allow extra replays that test where a result came from.
	Experiments, Perturb bool
}

// A run is one pass of a trial through the pipeline.
type run struct {
	*Runner
	task    *task.Task
	record  record.TrialFolder
	trace   *trace.Writer
	summary result.Trial
	stage   string
	// scratch holds workspaces, and is removed when the pass ends.
	scratch string
	bases   replay.Bases
	history history
	books   books

	attempt    *result.Attempt
	submission evidence.Snapshot
	runs       []result.Run
	// found is what code decided, once the probes have had their say.
	found codegrade.Findings
	grade *result.Grade
	// graded is set once the grade says enough to be worth recording.
	graded bool
}

// errUntil stops a trial that has run all the stages asked of it.
var errUntil = errors.New("stopped as asked")

func (r *run) pipeline(ctx context.Context) error {
	for _, stage := range []struct {
		name string
		run  func(context.Context) error
	}{
		{result.StageAttempt, r.attemptAndFreeze},
		{result.StageReplay, r.replay},
		{result.StageReplay, r.verify},
		{result.StageProbes, r.probe},
		{result.StageGrade, r.gradeByRules},
		{result.StageAudit, r.audit},
	} {
		if r.Until != "" && slices.Index(result.Stages, stage.name) > slices.Index(result.Stages, r.Until) {
			return errUntil
		}
		r.enter(stage.name)
		if err := cmp.Or(stage.run(ctx), r.trace.Sync()); err != nil {
			return err
		}
	}
	return nil
}

// Run takes a trial as far as it can go, records where that is, and returns its summary.
func (runner *Runner) Run(ctx context.Context, t *task.Task, rec record.TrialFolder) result.Trial {
	r := &run{Runner: runner, task: t.ForGrading(), record: rec, scratch: rec.Work(), stage: result.StageAttempt, summary: rec.Pending()}
	// Nothing more is spent once it cannot be recorded.
	work, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if err := r.open(abort); err != nil {
		// What is on record stays as it is, since the books could not be read.
		if r.trace != nil {
			_ = r.trace.Close()
		}
		r.summary.Status, r.summary.Error = result.Unscored, r.fault(ctx, err)
		return r.summary
	}
	stop := r.keepBooks()
	err := r.pipeline(work)
	stop()
	if err != nil && work.Err() != nil {
		err, r.graded = context.Cause(work), false
	}
	// The trials beside this one must learn of a full disk before it frees any room.
	r.record.Job.NoteFault(err)
	_ = r.record.Job.CheckRoom(r.scratch)
	_ = r.clearScratch()
	r.conclude(ctx, err)
	return r.summary
}

func (r *run) open(abort func(error)) error {
	earlier, err := r.record.Summary()
	if err != nil {
		return err
	}
	r.summary.TaskDigest = r.task.Digest
	r.summary.Protocol = r.task.Protocol
	r.summary.Dir = earlier.Dir
	r.summary.Spent = earlier.Spent
	r.summary.GradingSpent = earlier.GradingSpent
	r.summary.DiscardedSpent = earlier.DiscardedSpent
	killed := r.record.Unsealed()
	if err := cmp.Or(r.clearScratch(), os.MkdirAll(r.record.Path(), 0o755), os.MkdirAll(r.scratch, 0o700)); err != nil {
		return err
	}
	if len(r.models()) > 0 { // if the disk fills up, removing this makes room for the replies that were paid for
		if err := os.WriteFile(r.record.Work("reserve"), reserve[:], 0o600); err != nil {
			r.record.Job.NoteFault(err)
			return errors.Join(err, r.clearScratch())
		}
	}
	if r.trace, err = r.record.AppendTrace(r.secrets()); err != nil {
		return err
	}
	r.trace.Failed = abort
	return r.recall(earlier, killed)
}

// conclude records the grade, if there is one, and then the summary.
func (r *run) conclude(ctx context.Context, err error) {
	// A trial that got through every stage keeps its grade, even if the job was interrupted just then.
	if r.graded && !errors.Is(err, errUntil) {
		err = cmp.Or(r.saveGrade(err), err)
	}
	s, spent := &r.summary, r.books.read()
	s.Spent = spent.Attempt
	s.GradingSpent = spent.Grading
	s.DiscardedSpent = nil
	if spent.Discarded.ModelCalls > 0 || spent.Discarded.Seconds > 1e-6 {
		s.DiscardedSpent = &spent.Discarded
	}
	switch {
	case err == nil:
		s.Status, s.Finished = result.Scored, new(time.Now().UTC())
	case errors.Is(err, errUntil):
		s.StoppedAfter = r.Until
	default:
		s.Status, s.Error = result.Unscored, r.fault(ctx, err)
		if s.Error.Kind == Interrupted {
			s.Status = result.Pending
		}
		s.Score, s.RawScore, s.Verdict = nil, nil, nil
		r.recorder(r.stage).Record(trace.Note{Topic: "fault", Text: s.Error.Message})
	}
	// A grading that ran to its end is not replayed: the models are asked afresh about what they left open.
	over := s.Error == nil || s.Error.Kind == Unjudged || s.Error.Kind == Unaudited
	if !over {
		_ = r.saveJournal() // without it, a little more is asked again
	}
	saveErr := r.trace.Close()
	if saveErr == nil || s.Status != result.Scored {
		saveErr = r.record.SaveSummary(*s)
	}
	if saveErr != nil { // a score that is not on record must not be reported
		s.Status, s.Error = result.Unscored, r.fault(context.Background(), saveErr)
		s.Score, s.RawScore, s.Verdict = nil, nil, nil
	} else if over {
		_ = evidence.RemoveAll(r.scratch)
	}
}

func (r *run) enter(stage string) {
	r.stage = stage
	if r.Status != nil {
		r.Status(r.record.ID, stage, "")
	}
}

// recorder returns the trace of a stage, which also feeds the live status.
func (r *run) recorder(stage string) trace.Recorder {
	if r.Status == nil {
		return r.trace.Stage(stage)
	}
	return &narrator{Recorder: r.trace.Stage(stage), say: func(detail string) { r.Status(r.record.ID, stage, r.scrub(detail)) }}
}

// environment is what the attempt and the replays have in common. It is readied
// only when a sandbox is needed, so that regrading needs none.
func (r *run) environment(ctx context.Context) (environment.Ready, error) {
	env := r.task.Environment
	env.Compose = "" // services belong to a course's attempt alone
	return r.provide(ctx, env)
}

func (r *run) provide(ctx context.Context, env task.Environment) (environment.Ready, error) {
	ready, err := r.Environments.Provide(ctx, env)
	if err != nil {
		return ready, fmt.Errorf("%w: %w", machine.ErrStart, err)
	}
	ready.Spec.Hide = slices.Concat(ready.Spec.Hide, r.task.Private, []string{r.record.Job.Path()})
	return ready, nil
}

func (r *run) downgrade(sentences ...string) {
	for _, s := range sentences {
		if !slices.Contains(r.summary.Downgrades, s) {
			r.summary.Downgrades = append(r.summary.Downgrades, s)
		}
	}
}
