package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/stage/probe"
	"github.com/reprise-eval/reprise/internal/stage/replay"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// probe has code decide the claims and checks, and then tests whether their results were computed.
func (r *run) probe(ctx context.Context) (err error) {
	r.found, err = r.checker().Grade(ctx, measurable(r.task), r.task.Rubric, r.runs)
	if err != nil || r.task.Protocol != task.Reprise {
		return err
	}
	lab := probe.Lab{
		Task: r.task, Store: r.record.Job.Store, Starter: r.attempt.Starter, Submission: r.submission, Runs: r.runs,
		Replay: r.extraReplay, Measure: r.checker().Measure, Reference: r.reference,
		Experiments: r.Grading.Experiments, Perturb: r.Grading.Perturb, Scratch: r.scratch,
	}
	if slices.ContainsFunc(r.task.Rubric.Leaves(), func(l rubric.Leaf) bool { return l.Check != "" }) {
		lab.Holding = r.holding
	}
	found, err := lab.Examine(ctx, r.found.Claims)
	if err != nil {
		return err
	}
	r.found.Claims = found.Claims
	r.grade.CopiedLeaves = found.Leaves
	r.grade.Flags = append(r.grade.Flags, found.Flags...)
	r.found.Settle(r.task.Rubric)
	probe.Overrule(r.found.Leaves, found.Leaves)
	r.downgrade(found.Downgrades...)
	return nil
}

func (r *run) extraReplay(ctx context.Context, req probe.Request) (result.Run, error) {
	return r.recordedReplay(ctx, req.Name, replay.Request{
		Submission: req.Submission, Inputs: r.task.Inputs, Over: req.Over, Seed: req.Seed, TimeoutSeconds: req.TimeoutSeconds,
	})
}

// holding returns the positions of the check leaves that hold in one run.
func (r *run) holding(ctx context.Context, run result.Run) (map[string]bool, error) {
	found, err := r.checker().Grade(ctx, nil, r.task.Rubric, []result.Run{run})
	held := map[string]bool{}
	for position, verdict := range found.Leaves {
		held[position] = *verdict.Score == 1
	}
	return held, err
}

// reference returns the reference solution's measures, which a job takes once for each task and environment.
func (r *run) reference(ctx context.Context) (*probe.Reference, error) {
	key := []string{
		r.task.Digest, r.runs[0].Sandbox, r.runs[0].Software, fmt.Sprintf("%+v", r.task.Environment.Resources),
		fmt.Sprintf("%+v", *r.task.Replay),
	}
	return probe.Cached(ctx, r.record.Job.Path("cache", "references"), key, func() (*probe.Reference, error) {
		r.recorder(r.stage).Record(trace.Note{
			Topic: "reference",
			Text:  fmt.Sprintf("measuring the reference solution on %d probes", len(r.task.Probes)),
		})
		// Its files and what it prints are the task's answer, so they stay out of the record.
		checker := r.checker()
		checker.Store = evidence.NewStore(filepath.Join(r.scratch, "reference-store"))
		solution, err := r.referenceSubmission(ctx, checker.Store)
		if err != nil {
			return nil, err
		}
		// The oracle's main replays are the reference's. Its probes are run twice all the
		// same, so that a reference too noisy to follow itself shows.
		var own probe.Samples
		if solution.Digest() == r.submission.Digest() && r.attempt.TaskDigest == r.task.Digest {
			own = probe.CleanSamples(r.found.Claims, r.runs)
		}
		return probe.MeasureReference(ctx, r.task, measurable(r.task), own, checker.Measure,
			func(ctx context.Context, p task.Probe, seed int) (run result.Run, err error) {
				req := replay.Request{Inputs: r.task.Inputs, Over: p.Inputs, Seed: seed}
				if req.Submission, err = probe.Overlaid(ctx, checker.Store, solution, p); err != nil {
					return run, err
				}
				replayer, err := r.replayer(ctx, r.stage)
				if err != nil {
					return run, err
				}
				replayer.Store, replayer.Trace = checker.Store, trace.Discard
				return r.replayWith(ctx, replayer, req)
			})
	})
}

// referenceSubmission is what the oracle would hand in.
func (r *run) referenceSubmission(ctx context.Context, store *evidence.Store) (starter evidence.Snapshot, err error) {
	t := r.task
	if t.Starter != "" {
		if starter, err = store.Freeze(ctx, t.Starter, evidence.Borrowed, task.KeepStarter); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(filepath.Join(t.Solution, "solve.sh")); err != nil {
		solution, err := store.Freeze(ctx, t.Solution, evidence.Borrowed, task.KeepFiles)
		return starter.With(solution), err
	}
	workspace := filepath.Join(r.scratch, "reference")
	if err := store.Restore(ctx, starter, workspace); err != nil {
		return nil, err
	}
	if err := r.withGPUs(ctx, t.Budget.Seconds, func(devices sandbox.Devices) error {
		return r.solve(ctx, workspace, devices)
	}); err != nil {
		return nil, err
	}
	return store.Freeze(ctx, workspace, evidence.Halted, nil)
}

// solve runs the reference's solve.sh in a workspace, with what an agent would have.
func (r *run) solve(ctx context.Context, workspace string, devices sandbox.Devices) error {
	env, err := r.environment(ctx)
	if err != nil {
		return err
	}
	t, spec := r.task, env.Spec
	spec.Workdir, spec.Devices = task.SubmissionDir, devices
	spec.Hide = slices.DeleteFunc(spec.Hide, func(path string) bool { return path == t.Solution })
	spec.Mounts = slices.Concat(spec.Mounts, []sandbox.Mount{{Source: workspace, Target: task.SubmissionDir}},
		machine.ReadOnly(slices.Concat(t.Paper, t.Inputs, env.Inputs, []task.Share{{Source: t.Solution, Target: "/solution"}})))
	m, err := machine.Start(ctx, env.Backend, machine.Spec{Spec: spec, Gateway: gateway.Config{Policy: t.Network, Trace: trace.Discard}})
	if err != nil {
		return err
	}
	done, err := m.Run(ctx, "", sandbox.Command{
		Args:    []string{"bash", "/solution/solve.sh"},
		Timeout: budget.Duration(t.Budget.Seconds),
	}, 400)
	if err = errors.Join(cmp.Or(err, m.Halt(ctx)), m.Close()); err == nil && done.ExitCode != 0 {
		return probe.Failf("in solve.sh, which exited %d: %s", done.ExitCode, plaintext.Line(done.Output, 400))
	}
	return err
}
