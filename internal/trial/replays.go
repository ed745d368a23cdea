package trial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/stage/replay"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// replayed is what the replay stage returns.
type replayed struct {
	runs []result.Run
	// names are those of the runs' records.
	names      []string
	downgrades downgrade.List
}

// replaySubmission runs the submission once for each seed, but for the runs that are on record.
func replaySubmission(ctx context.Context, p *pass, a attempted) (out replayed, err error) {
	if err := p.folder.Gradable(a.atHour); err != nil {
		return out, err
	}
	prefix := ""
	if digest := a.submission.Digest(); digest != a.record.Submission.Digest() {
		prefix = fmt.Sprintf("checkpoint-%.12s-", strings.TrimPrefix(digest, "sha256:"))
		out.downgrades = result.LeftOut(a.submission, "the checkpoint")
	}
	if p.task.Replay == nil {
		return out, nil
	}
	// Runs that were made under another procedure stay on record, and the new ones get other names.
	first, err := p.folder.Run(prefix + "1")
	if err != nil {
		return out, err
	}
	if procedure := p.task.Replay.Procedure(); first != nil && first.Procedure != procedure {
		prefix += "procedure-" + procedure + "-"
	}

	for seed := 1; seed <= p.task.Replay.Repeats; seed++ {
		name := prefix + strconv.Itoa(seed)
		run, err := recordedReplay(ctx, p, name, replay.Request{Submission: a.submission, Inputs: p.task.Inputs, Seed: seed})
		if err != nil {
			return replayed{downgrades: out.downgrades}, err
		}
		out.runs = append(out.runs, run)
		out.names = append(out.names, name)
		out.downgrades.Add(run.DowngradeList()...)
		if run.Skipped != "" {
			break
		}
	}
	return out, nil
}

// recordedReplay returns the named replay, making it first if it is not on record.
func recordedReplay(ctx context.Context, p *pass, name string, req replay.Request) (result.Run, error) {
	recorded, err := p.folder.Run(name)
	if err != nil {
		return result.Run{}, err
	}
	if recorded != nil {
		return *recorded, nil
	}
	replayer, err := newReplayer(ctx, p, p.store, p.recorder(p.stage))
	if err != nil {
		return result.Run{}, err
	}
	run, err := replayForGrading(ctx, p, replayer, req)
	if err != nil {
		return run, err
	}
	run.Procedure = p.task.Replay.Procedure()
	return run, p.folder.SaveRun(name, run)
}

// newReplayer returns a replayer of the task that reads submissions from the store, and puts evidence there.
func newReplayer(ctx context.Context, p *pass, store *evidence.Store, recorder trace.Recorder) (replay.Replayer, error) {
	env, err := p.gradingEnvironment(ctx)
	return replay.Replayer{Spec: p.task.Replay, Environment: env, Store: store, Trace: recorder, Scratch: p.scratch, Bases: &p.bases}, err
}

// replayForGrading runs one replay, with GPUs that are charged to the grading.
func replayForGrading(ctx context.Context, p *pass, replayer replay.Replayer, req replay.Request) (run result.Run, err error) {
	err = p.withGPUs(ctx, replaySeconds(p.task.Replay), func(devices sandbox.Devices) error {
		replayer.Environment.Spec.Devices = devices
		if run, err = replayer.Run(ctx, req); err != nil {
			return err
		}
		return p.checkUndisturbed(ctx)
	})
	return run, err
}

// Repeat replays a finished trial's submission with another seed. The trial's record stays as it is.
func (r *Runner) Repeat(ctx context.Context, t *task.Task, folder record.TrialFolder, seed int) (result.Run, error) {
	attempt, err := folder.Attempt()
	if attempt == nil {
		return result.Run{}, errors.Join(errors.New("the trial has no submission to replay"), err)
	}
	p := newPass(r, t, folder)
	replayer, err := newReplayer(ctx, p, p.store, trace.Discard)
	if err != nil {
		return result.Run{}, err
	}
	if err := os.MkdirAll(p.scratch, 0o700); err != nil {
		return result.Run{}, err
	}
	defer func() { _ = evidence.RemoveAll(p.scratch) }()
	return replayForGrading(ctx, p, replayer, replay.Request{Submission: attempt.Submission, Inputs: t.Inputs, Seed: seed})
}
