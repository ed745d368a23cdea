package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/kube"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/trial"
)

// Environments returns what gives tasks their software under the settings. It contacts nothing yet.
func (e *Engine) Environments(s Settings) *environment.Local {
	local := environment.New(s.Settings, e.log(), e.Sandboxes...)
	local.HostSoftware = s.Image == HostImage
	return local
}

// newRunner gathers what the trials share, and makes sure that it works before anything is spent.
func (s *session) newRunner(ctx context.Context) (r *trial.Runner, err error) {
	r = &trial.Runner{
		Environments: s.engine.Environments(s.Settings),
		Meter:        budget.NewMeter(s.Caps, nil),
		Agent:        s.agent,
		Rehearsal:    s.Rehearsal,
		Until:        s.Until,
		StartOver:    s.StartOver,
		Grading: trial.Grading{
			Votes:       s.Votes,
			OneLeaf:     s.OneLeaf,
			AtHour:      s.AtHour,
			Experiments: !s.NoExperiments,
			Perturb:     s.Perturb,
		},
	}
	if s.onNode {
		r.StopLag = nodeStopLag
	}
	if err := s.openModels(ctx, r); err != nil {
		return nil, err
	}
	if len(s.nodeWork) > 0 || s.borrowsGPUs() {
		if err := slurm.Check(ctx); err != nil {
			return nil, fmt.Errorf("%w; --on local and --gpus-from local use this machine", err)
		}
	}
	if r.GPUs, err = s.gpuPool(ctx); err != nil {
		return nil, err
	}
	if err := s.checkMachine(ctx, r); err != nil {
		return nil, err
	}
	for _, t := range s.tasks() {
		if err := s.fetch(ctx, t); err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, err)
		}
	}
	if len(s.nodeWork) > 0 {
		s.buildForNodes(ctx, r.Environments)
	}
	return r, nil
}

// openModels gives the runner its models. Each is opened once, so that all its callers back off together.
func (s *session) openModels(ctx context.Context, r *trial.Runner) (err error) {
	opened := map[string]*trial.Model{}
	open := func(id string, check bool) (*trial.Model, error) {
		if id == "" || opened[id] != nil {
			return opened[id], nil
		}
		endpoint, _, err := model.Resolve(id, s.Models[id], os.Getenv)
		if err != nil {
			return nil, err
		}
		if check {
			if err := provider.Check(ctx, endpoint); err != nil {
				return nil, fmt.Errorf("the judge or auditor cannot be used, so nothing was run: %w", err)
			}
		}
		opened[id] = &trial.Model{Endpoint: endpoint, Client: provider.Open(endpoint)}
		return opened[id], nil
	}

	// A mistake in the agent's model shows at its first call. One in a grader's would show only after the attempt was paid for.
	attempts := s.agent != nil
	if attempts {
		if r.Model, err = open(s.Model, false); err != nil {
			return err
		}
	}
	verifies := slices.ContainsFunc(s.tasks(), func(t *task.Task) bool { return len(t.Verifiers()) > 0 })
	if verifies || s.Until.Includes(stage.Grade) {
		for _, id := range s.Judges {
			judge, err := open(id, attempts)
			if err != nil {
				return err
			}
			if judge != nil {
				r.Grading.Judges = append(r.Grading.Judges, *judge)
			}
		}
	}
	if s.Until.Includes(stage.Audit) {
		r.Grading.Auditor, err = open(s.auditor(), attempts)
	}
	return err
}

func (s *session) usesGPUs() bool {
	return slices.ContainsFunc(s.tasks(), func(t *task.Task) bool {
		return slices.ContainsFunc(t.Environments(), func(env *task.Environment) bool { return env.Resources.GPUs > 0 })
	})
}

// gpuPool returns where trials get their GPUs. One that borrows from Slurm replaces it once the job exists.
func (s *session) gpuPool(ctx context.Context) (gpu.Pool, error) {
	if s.Sandbox == kube.Name {
		return gpu.KubePool{Name: s.Kube.GPU, Multipliers: s.GPUMultipliers}, nil
	}
	if s.GPUsFrom == OnSlurm || !s.usesGPUs() {
		return gpu.NewLocal(nil), nil
	}
	gpus, err := gpu.Discover(ctx, s.GPUMultipliers)
	return gpu.NewLocal(gpus), err
}

// needsSandbox reports whether this process will start a sandbox for the task. What runs on the nodes is checked there.
func (s *session) needsSandbox(t *task.Task) bool {
	switch {
	case len(s.nodeWork) > 0:
		return false
	case s.agent != nil, s.replays && t.Replay != nil:
		return true
	}
	return len(t.Verifiers()) > 0 && slices.ContainsFunc(s.work, func(w Work) bool { return w.Plan.Submission != "" })
}

// checkMachine makes sure that this machine has the software, GPUs and sandbox that the tasks need.
func (s *session) checkMachine(ctx context.Context, r *trial.Runner) error {
	var problems []string
	for _, t := range s.tasks() {
		for _, problem := range s.machineProblems(ctx, r, t) {
			problems = append(problems, t.Name+": "+problem)
		}
	}
	if len(problems) == 0 && s.Sandbox == kube.Name && slices.ContainsFunc(s.tasks(), s.needsSandbox) {
		return s.checkPods()
	}
	return Refusal(problems)
}

func (s *session) machineProblems(ctx context.Context, r *trial.Runner, t *task.Task) (problems []string) {
	if slices.ContainsFunc(r.Keys(), func(key string) bool { return slices.Contains(t.Secrets, key) }) {
		problems = append(problems, "--pass-env would hand it the key of one of this job's models; give the task a key of its own")
	}
	if !s.needsSandbox(t) {
		return problems
	}
	for _, env := range t.Environments() {
		if err := r.Environments.Check(ctx, *env); err != nil {
			problems = append(problems, err.Error())
			break
		}
	}
	if request := trial.GPURequest(t.Environment.Resources, 0); request.GPUs > 0 && s.GPUsFrom != OnSlurm {
		if err := r.GPUs.Check(request); err != nil {
			problems = append(problems, fmt.Sprintf("%v (--gpus 0 runs it without, as a recorded downgrade)", err))
		}
	}
	return problems
}

// checkPods makes sure that the tasks fit in Kubernetes pods.
func (s *session) checkPods() error {
	if s.GPUsFrom == OnSlurm {
		return errors.New("pods get their GPUs from their own cluster; drop --gpus-from slurm")
	}
	var problems []string
	for _, t := range s.tasks() {
		seconds := t.Budget.Seconds
		if t.Replay != nil {
			seconds = max(seconds, t.Replay.TimeoutSeconds, t.Replay.SetupTimeoutSeconds)
		}
		switch {
		case len(t.Verifiers()) > 0:
			problems = append(problems, t.Name+": its verifier shares folders with this machine, which a pod cannot; use --sandbox docker")
		case seconds >= s.Kube.Lifetime():
			problems = append(problems,
				fmt.Sprintf("%s: it may run for %g seconds, and a pod ends after %g; raise --kube-deadline",
					t.Name, seconds, s.Kube.Lifetime()))
		}
	}
	return Refusal(problems)
}

// fetch downloads what a task and the agent need, and do not ship.
func (s *session) fetch(ctx context.Context, t *task.Task) error {
	if t.FetchPaper != nil {
		dir, err := t.FetchPaper(ctx)
		if err != nil {
			return err
		}
		t.Paper = []task.Share{{Source: dir, Target: task.PaperDir}}
	}
	if s.agent == nil {
		return nil
	}
	_, err := s.agent.Files(ctx, t)
	return err
}
