package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/remote"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/trial"
)

// The values of --on and --gpus-from.
const (
	onLocal = "local"
	onSlurm = "slurm"
)

// clusterSettings say where trials run. They move no score, so resume may change them.
type clusterSettings struct {
	On       string         `json:"on,omitempty"`
	GPUsFrom string         `json:"gpus_from,omitempty"`
	Slurm    slurm.Settings `json:"slurm,omitzero"`
	Chunk    int            `json:"slurm_chunk,omitempty"`
	// AtOnce is --concurrency if it was given: its default is for one machine.
	AtOnce int `json:"slurm_at_once,omitempty"`
	// NodesUntil is the last stage that the nodes run.
	NodesUntil string `json:"slurm_until,omitempty"`
}

var places = []string{onLocal, onSlurm}

func (o *options) clusterFlags(f *pflag.FlagSet) {
	f.StringVar(&o.On, "on", "", "`WHERE` trials run: local, or slurm for batch jobs")
	f.BoolVar(&o.detach, "detach", false, "with --on slurm, exit once the trials are queued")
	f.StringVar(&o.GPUsFrom, "gpus-from", "", "`WHERE` GPUs come from: local, or slurm for an allocation each time that they are needed")
	f.StringVar(&o.Slurm.Account, "slurm-account", "", "charge Slurm jobs to `ACCOUNT`")
	f.StringVar(&o.Slurm.Partition, "slurm-partition", "", "submit to `PARTITION`")
	f.StringVar(&o.Slurm.GPUPartition, "slurm-gpu-partition", "", "submit the jobs that need GPUs to `PARTITION`")
	f.StringArrayVar(&o.Slurm.Args, "slurm-arg", nil, "pass `OPTION` to sbatch and salloc, as in --slurm-arg=--qos=long (repeatable)")
	f.IntVar(&o.Chunk, "slurm-chunk", 0, "run `N` trials in each batch job, one after another (default 1)")
}

func (o *options) checkCluster() error {
	for flag, value := range map[string]string{"on": o.On, "gpus-from": o.GPUsFrom} {
		if value != "" && !slices.Contains(places, value) {
			return fmt.Errorf("--%s %s is unknown; %s", flag, value, plaintext.Suggest(value, places))
		}
	}
	if err := o.Slurm.CheckArgs(); err != nil {
		return err
	}
	switch {
	case o.Chunk < 0 || o.Chunk > 10_000:
		return errors.New("--slurm-chunk must be from 1 to 10000")
	case o.detach && o.On != onSlurm:
		return errors.New("--detach needs --on slurm; on one machine, use nohup or tmux")
	case o.On == onSlurm && o.Agent == "human":
		return errors.New("the human agent needs a terminal, which a batch job has not")
	}
	return nil
}

// place divides the work between Slurm's nodes and this process. Given says which flags this invocation has.
func (s *session) place(given func(flag string) bool, summaryOf func(job.Work) result.Trial) {
	if s.On != onSlurm {
		return
	}
	if given("concurrency") {
		s.AtOnce = s.Concurrency
	}
	if given("on") {
		s.NodesUntil = s.until
	}
	s.onNodes = map[string]string{}
	for _, w := range s.work {
		until := earlierStage(s.NodesUntil, s.until)
		if stageIndex(until) < stageIndex(result.StageProbes) && w.Task.Environment.Resources.GPUs > 0 { // probes are replays too
			until = earlierStage(result.StageProbes, s.until)
		}
		if nextStage(summaryOf(w)) <= stageIndex(until) {
			s.onNodes[w.Plan.ID] = until
		}
	}
}

// stageIndex orders the values of --until, of which "" is the last.
func stageIndex(until string) int {
	if until == "" {
		return len(result.Stages) - 1
	}
	return slices.Index(result.Stages, until)
}

func earlierStage(a, b string) string {
	if stageIndex(a) < stageIndex(b) {
		return a
	}
	return b
}

// nextStage is the index of the first stage that a trial may not have finished.
func nextStage(t result.Trial) int {
	switch {
	case t.StoppedAfter != "":
		return stageIndex(t.StoppedAfter) + 1
	case t.Error != nil:
		return max(slices.Index(result.Stages, t.Error.Stage), 0)
	}
	return 0
}

// readyNodes builds the tasks' software here, into the cache that the nodes share, since they may have no network.
func (s *session) readyNodes(environments environment.Provider) {
	for _, t := range s.tasks() {
		for _, env := range t.Environments() {
			if _, err := environments.Provide(s.cmd.Context(), *env); err != nil && s.cmd.Context().Err() == nil {
				warn(s.cmd, fmt.Sprintf("%s: its software could not be made ready here, so each node will try: %v", t.Name, err))
			}
		}
	}
}

// submit queues the work for the nodes, but for what is in the queue already.
func (s *session) submit(cluster job.Queue) error {
	ctx := s.cmd.Context()
	queued, err := cluster.Queued(ctx)
	if err != nil {
		return err
	}
	submission := job.Submission{
		Chunk: max(s.Chunk, 1), AtOnce: s.AtOnce, Batch: job.Batch{StartOver: s.startOver, Tasks: s.tasksAt},
		Command: func(program, batch string) []string {
			return []string{program, nodeCommand, "work", cluster.Job.Path(), batch}
		},
		Needs: func(w job.Work) slurm.Needs {
			needs := trial.Needs(w.Task, w.Plan.Submission == "" && !cluster.Job.Trial(w.Plan).Attempted())
			if s.GPUsFrom == onSlurm {
				needs.GPUs = 0
			}
			return needs
		},
		Submitted: func(id string, trials int) {
			fmt.Fprintf(s.cmd.ErrOrStderr(), "submitted %s as Slurm job %s\n", plaintext.Count(trials, "trial"), plaintext.Line(id, 100))
		},
	}
	if s.Caps.Seconds > 0 {
		submission.Ends = time.Now().Add(budget.Duration(s.Caps.Seconds))
	}
	for _, until := range append([]string{""}, result.Stages...) {
		work := slices.DeleteFunc(slices.Clone(s.work), func(w job.Work) bool {
			stage, wanted := s.onNodes[w.Plan.ID]
			return !wanted || stage != until || queued[w.Plan.ID].ID != ""
		})
		submission.Until = until
		if len(work) > 0 {
			if err := cluster.Submit(ctx, work, submission); err != nil {
				return fmt.Errorf("%w\nOnce that is mended, `reprise resume %s` submits the rest. "+
					"It takes the --slurm flags again, such as --slurm-chunk for fewer jobs", err, plaintext.ShellQuote(cluster.Job.Dir))
			}
		}
	}
	return nil
}

// localWork yields what this process is to run: at once what needs no node, and the rest as
// the nodes leave it unfinished on purpose. Done is told of the trials that end on a node.
func (s *session) localWork(ctx context.Context, cluster job.Queue, done func(result.Trial)) iter.Seq[job.Work] {
	return func(yield func(job.Work) bool) {
		var away []job.Work
		for _, w := range s.work {
			if _, ok := s.onNodes[w.Plan.ID]; ok {
				away = append(away, w)
			} else if !yield(w) {
				return
			}
		}
		explained := 0
		for w := range cluster.Await(ctx, away, func(err error) { warn(s.cmd, err.Error()+"; trying again") }) {
			summary, err := cluster.Job.Trial(w.Plan).Summary()
			switch {
			case err != nil:
				warn(s.cmd, err.Error())
				continue
			case summary.StoppedAfter != "" && nextStage(summary) > stageIndex(s.onNodes[w.Plan.ID]):
				if nextStage(summary) <= stageIndex(s.until) {
					if !yield(w) {
						return
					}
					continue
				}
			case summary.Status == result.Pending && explained < 3:
				explained++
				log, words := cluster.LogTail(w.Plan.ID)
				warn(s.cmd, fmt.Sprintf("%s left the queue unfinished (%s): %s", w.Plan.ID, log, words))
			}
			done(summary)
		}
	}
}

// borrowGPUs has the runner take its GPUs from Slurm, and run there whatever uses them.
func (s *session) borrowGPUs(j *record.Job, runner *trial.Runner) error {
	cluster := job.Queue{Job: j, Settings: s.Slurm}
	program, err := cluster.Program()
	if err != nil {
		return err
	}
	runner.GPUs = &gpu.Slurm{
		Settings: s.Slurm, Name: cluster.AllocationName(), Comment: j.Holder.ID(),
		Describe: []string{program, nodeCommand, "gpus", j.Path()}, Serve: []string{program, nodeCommand, "sandbox", j.Path()},
	}
	runner.Environments, runner.GPUsElsewhere = followingGPUs{runner.Environments}, true
	return cluster.SweepAllocations(s.cmd.Context())
}

type followingGPUs struct{ environment.Provider }

func (f followingGPUs) Provide(ctx context.Context, env task.Environment) (environment.Ready, error) {
	ready, err := f.Provider.Provide(ctx, env)
	if err == nil && env.Resources.GPUs > 0 {
		ready.Backend = remote.Following(ready.Backend)
	}
	return ready, err
}
