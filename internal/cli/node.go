package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/job/lease"
	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/remote"
	"github.com/reprise-eval/reprise/internal/trial"
)

// nodeCommand holds what reprise has Slurm run on a cluster's nodes. It is no interface for users.
const nodeCommand = "node"

func newNode() *cobra.Command {
	verb := func(use string, args int, run func(s *session, j *record.Job, args []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Args: arguments(args, args), RunE: func(cmd *cobra.Command, args []string) error {
			j, err := record.Open(args[0])
			if err != nil {
				return fmt.Errorf("%w; the job folder must be on a file system that the nodes share", err)
			}
			o, _, err := reopen(cmd, j)
			if err != nil {
				return err
			}
			return run(&session{options: o, cmd: cmd}, j, args[1:])
		}}
	}
	cmd := group(nodeCommand, "", verb("work JOB BATCH", 2, (*session).runElement),
		verb("gpus JOB", 1, (*session).describeGPUs), verb("sandbox JOB", 1, (*session).serveSandbox))
	cmd.Hidden = true
	return cmd
}

func (s *session) describeGPUs(*record.Job, []string) error {
	gpus, err := gpu.Discover(s.cmd.Context(), s.GPUMultipliers)
	if err != nil {
		return err
	}
	return json.NewEncoder(s.cmd.OutOrStdout()).Encode(gpu.NewLocal(gpus).Describe())
}

func (s *session) serveSandbox(*record.Job, []string) error {
	remote.Serve(s.cmd.Context(), os.Stdin, os.Stdout, s.backendNamed)
	return nil
}

var errTimeLimit = errors.New("the batch job's time limit is near")

// runElement runs the trials of one element of an array.
func (s *session) runElement(j *record.Job, args []string) error {
	self, ok := slurm.Self()
	batch, err := job.Queue{Job: j}.Batch(args[0])
	if err != nil {
		return err
	}
	if !ok || self.Index >= len(batch.Chunks) {
		return errors.New("this is run by the job arrays of `reprise run --on slurm`")
	}
	whole, ctx := s.cmd.Context(), s.cmd.Context()
	if left := self.TimeLeft(ctx); left > 0 { // stop in good order before Slurm kills
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, left-min(left/4, 2*time.Minute), errTimeLimit)
		defer cancel()
	}
	s.cmd.SetContext(ctx)
	s.Caps.Seconds = 0
	if !batch.Ends.IsZero() {
		s.Caps.Seconds = max(time.Until(batch.Ends).Seconds(), 1e-9)
	}
	s.On = onLocal
	s.Concurrency = 1
	s.until = batch.Until
	s.startOver = batch.StartOver && self.Requeued == 0
	s.tasksAt = batch.Tasks
	s.patience = 2 * lease.Expiry()
	s.stopLag = 300 * time.Millisecond
	plans := slices.DeleteFunc(slices.Clone(j.Plans), func(p record.Plan) bool { return !slices.Contains(batch.Chunks[self.Index], p.ID) })
	before := progressOf(j, plans)
	unfinished, err := s.runShare(j, plans)
	switch {
	case whole.Err() != nil:
		return exitInterrupted
	case ctx.Err() == nil && (err != nil || !unfinished):
		return err
	case ctx.Err() == nil || !unfinished:
		return exitUnscored
	case progressOf(j, plans).Equal(before):
		return fmt.Errorf("%w, and nothing was finished that a later run could go on from; resume with a longer --slurm-arg=--time",
			errTimeLimit)
	}
	fmt.Fprintln(s.cmd.ErrOrStderr(), errTimeLimit.Error()+"; going back into the queue")
	return self.Requeue(whole)
}

// runShare runs some of a job's trials, and reports whether any fell short of the stage asked for.
func (s *session) runShare(j *record.Job, plans []record.Plan) (unfinished bool, err error) {
	if err := j.Join(); err != nil {
		return true, err
	}
	defer j.Close()
	summaries := map[string]result.Trial{}
	for _, plan := range plans {
		if summaries[plan.ID], err = j.Trial(plan).Summary(); err != nil {
			return true, err
		}
	}
	if err := s.findWork(j, plans, summaries); err != nil {
		return true, err
	}
	if err := s.review(); err != nil {
		return true, err
	}
	runner, err := s.equip()
	if err == nil {
		err = s.agree(j)
	}
	if err != nil {
		return true, err
	}
	ended, err := s.runWork(j, runner)
	return slices.ContainsFunc(s.work, func(w job.Work) bool {
		return ended[w.Plan.ID].Status != result.Scored && ended[w.Plan.ID].StoppedAfter == ""
	}), err
}

// progressOf is when any of the trials last finished something that it will not do again.
func progressOf(j *record.Job, plans []record.Plan) (latest time.Time) {
	for _, plan := range plans {
		if t := trial.LastProgress(j.Trial(plan)); t.After(latest) {
			latest = t
		}
	}
	return latest
}
