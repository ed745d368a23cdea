package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/remote"
	"github.com/reprise-eval/reprise/internal/trial"
)

// NodeCommand is the hidden command that Slurm runs on a cluster's nodes. Its verbs are work, gpus and sandbox.
const NodeCommand = "node"

// nodeStopLag is how much later than its sandboxes a batch job's process may get Slurm's signal to stop.
const nodeStopLag = 300 * time.Millisecond

// ErrUnfinished is returned by a batch job that leaves some of its trials short of the stage that was asked for.
var ErrUnfinished = errors.New("some trials are unfinished")

var errTimeLimit = errors.New("the batch job's time limit is near")

// DescribeGPUs writes this node's GPUs as JSON, for the process that has borrowed them.
func DescribeGPUs(ctx context.Context, s Settings, w io.Writer) error {
	gpus, err := gpu.Discover(ctx, s.GPUMultipliers)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(gpu.NewLocal(gpus).Describe())
}

// ServeSandbox runs sandboxes on this node for the process that has borrowed its GPUs, until the input ends.
func ServeSandbox(ctx context.Context, s Settings) { remote.Serve(ctx, os.Stdin, os.Stdout, s.OnNode) }

// RunElement runs the trials of this batch job, which is one element of the named array.
// Shortly before its time limit it stops them in good order, and goes back into the queue.
func (e *Engine) RunElement(ctx context.Context, j *record.Job, batchName string, o Options) error {
	batch, err := Queue{Job: j}.Batch(batchName)
	if err != nil {
		return err
	}
	self, ok := slurm.Self()
	if !ok || self.Index >= len(batch.Chunks) {
		return errors.New("this is run by the job arrays of `reprise run --on slurm`")
	}
	o.On = OnLocal
	o.Concurrency = 1
	o.Until = batch.Until
	o.StartOver = batch.StartOver && self.Requeued == 0
	o.TasksAt = batch.Tasks
	o.Caps.Seconds = 0
	if !batch.Ends.IsZero() {
		o.Caps.Seconds = max(time.Until(batch.Ends).Seconds(), 1e-9) // Zero would mean no cap.
	}
	work := ctx
	if left := self.TimeLeft(ctx); left > 0 {
		var cancel context.CancelFunc
		work, cancel = context.WithTimeoutCause(ctx, left-min(left/4, 2*time.Minute), errTimeLimit)
		defer cancel()
	}

	ids := batch.Chunks[self.Index]
	plans := slices.DeleteFunc(slices.Clone(j.Plans), func(p record.Plan) bool { return !slices.Contains(ids, p.ID) })
	before := lastProgress(j, plans)
	err = e.runOnNode(work, j, plans, o)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case work.Err() == nil:
		return err
	case err == nil: // Every trial ended just as the time did.
		return ErrUnfinished
	case lastProgress(j, plans).Equal(before):
		return fmt.Errorf("%w, and nothing was finished that a later run could go on from; resume with a longer --slurm-arg=--time",
			errTimeLimit)
	}
	fmt.Fprintln(e.log(), errTimeLimit.Error()+"; going back into the queue")
	return self.Requeue(ctx)
}

// runOnNode runs some of a job's trials. It returns ErrUnfinished if any fell short of the stage that was asked for.
func (e *Engine) runOnNode(ctx context.Context, j *record.Job, plans []record.Plan, o Options) (err error) {
	if err := j.Join(); err != nil {
		return err
	}
	s := &session{engine: e, Options: o, job: j, onNode: true, earlier: map[string]result.Trial{}}
	defer s.close()
	for _, plan := range plans {
		if s.earlier[plan.ID], err = j.Trial(plan).Summary(); err != nil {
			return err
		}
	}
	if err := s.findWork(ctx, plans); err != nil {
		return err
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	ran, err := s.run(ctx)
	if err != nil {
		return err
	}
	for _, w := range s.work {
		if summary := ran.summaries[w.Plan.ID]; summary.Status != result.Scored && summary.StoppedAfter == "" {
			return ErrUnfinished
		}
	}
	return nil
}

// lastProgress returns when any of the trials last saved work.
func lastProgress(j *record.Job, plans []record.Plan) (latest time.Time) {
	for _, plan := range plans {
		if t := trial.LastProgress(j.Trial(plan)); t.After(latest) {
			latest = t
		}
	}
	return latest
}
