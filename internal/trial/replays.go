package trial

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/stage/replay"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

func (r *run) replayer(ctx context.Context, stage string) (replay.Replayer, error) {
	env, err := r.environment(ctx)
	return replay.Replayer{
		Spec:        r.task.Replay,
		Environment: env,
		Store:       r.record.Job.Store,
		Trace:       r.recorder(stage),
		Scratch:     r.scratch,
		Bases:       &r.bases,
	}, err
}

func (r *run) replay(ctx context.Context) error {
	if err := r.record.Gradable(r.Grading.AtHour); err != nil {
		return err
	}
	digest := r.submission.Digest()
	midway := digest != r.attempt.Submission.Digest()
	if midway {
		r.downgrade(result.LeftOut(r.submission, "the checkpoint")...)
	}
	r.grade = &result.Grade{
		Protocol: r.task.Protocol, TaskDigest: r.task.Digest, Submission: digest, Replay: r.task.Replay,
		Runs: []string{}, Claims: []result.GradedClaim{}, Flags: []result.Flag{}, Spent: budget.Nothing(),
	}
	if r.task.Replay == nil {
		return nil
	}
	prefix := ""
	if midway {
		prefix = fmt.Sprintf("checkpoint-%.12s-", strings.TrimPrefix(digest, "sha256:"))
	}
	first, err := r.record.Run(prefix + "1")
	if err != nil {
		return err
	}
	if procedure := r.task.Replay.Procedure(); first != nil && first.Procedure != procedure {
		prefix += "procedure-" + procedure + "-"
	}
	for seed := 1; seed <= r.task.Replay.Repeats; seed++ {
		name := prefix + strconv.Itoa(seed)
		run, err := r.recordedReplay(ctx, name, replay.Request{Submission: r.submission, Inputs: r.task.Inputs, Seed: seed})
		if err != nil {
			return err
		}
		r.runs, r.grade.Runs = append(r.runs, run), append(r.grade.Runs, name)
		r.downgrade(run.Downgrades...)
		if run.Skipped != "" {
			break
		}
	}
	r.summary.Conditions.Sandbox = r.runs[0].Sandbox
	r.summary.Conditions.Software = r.runs[0].Software
	r.summary.Replay = result.Outcome(r.runs)
	return nil
}

// recordedReplay returns the named replay, making it first if it is not on record.
func (r *run) recordedReplay(ctx context.Context, name string, req replay.Request) (result.Run, error) {
	if run, err := r.record.Run(name); run != nil {
		return *run, nil
	} else if err != nil {
		return result.Run{}, err
	}
	run, err := r.freshReplay(ctx, req)
	if err != nil {
		return run, err
	}
	run.Procedure = r.task.Replay.Procedure()
	return run, r.record.SaveRun(name, run)
}

// freshReplay runs one replay, and does not record it.
func (r *run) freshReplay(ctx context.Context, req replay.Request) (result.Run, error) {
	replayer, err := r.replayer(ctx, r.stage)
	if err != nil {
		return result.Run{}, err
	}
	return r.replayWith(ctx, replayer, req)
}

func (r *run) replayWith(ctx context.Context, replayer replay.Replayer, req replay.Request) (run result.Run, err error) {
	err = r.withGPUs(ctx, replaySeconds(r.task.Replay), func(devices sandbox.Devices) error {
		replayer.Environment.Spec.Devices = devices
		if run, err = replayer.Run(ctx, req); err != nil {
			return err
		}
		return r.undisturbed(ctx)
	})
	return run, err
}

// withGPUs holds the task's GPUs during some work, but not at the attempt's expense.
func (r *run) withGPUs(ctx context.Context, seconds float64, work func(sandbox.Devices) error) error {
	request := GPURequest(r.task.Environment.Resources, seconds)
	if request.GPUs == 0 {
		return work(sandbox.Devices{})
	}
	meter := r.gradingMeter()
	defer r.bookGrading(meter)
	lease, err := r.GPUs.Acquire(ctx, request, meter)
	if err != nil {
		return err
	}
	defer lease.Release()
	return work(lease.Devices)
}
