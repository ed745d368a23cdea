package trial

import (
	"context"
	"errors"
	"os"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/stage/replay"
	"github.com/reprise-eval/reprise/internal/task"
)

// Repeat replays a finished trial's submission with another seed. The trial's record stays as it is.
func (runner *Runner) Repeat(ctx context.Context, t *task.Task, rec record.TrialFolder, seed int) (result.Run, error) {
	attempt, err := rec.Attempt()
	if attempt == nil {
		return result.Run{}, errors.Join(errors.New("the trial has no submission to replay"), err)
	}
	r := &run{Runner: runner, task: t, record: rec, scratch: rec.Work(), grade: &result.Grade{}}
	env, err := r.environment(ctx)
	if err == nil {
		err = os.MkdirAll(r.scratch, 0o700)
	}
	if err != nil {
		return result.Run{}, err
	}
	defer func() { _ = evidence.RemoveAll(r.scratch) }()
	replayer := replay.Replayer{Spec: t.Replay, Environment: env, Store: rec.Job.Store, Trace: trace.Discard, Scratch: r.scratch}
	return r.replayWith(ctx, replayer, replay.Request{Submission: attempt.Submission, Inputs: t.Inputs, Seed: seed})
}
