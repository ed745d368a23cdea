package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/kube"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/trial"
)

// A session is one invocation's work on a job.
type session struct {
	*options
	cmd  *cobra.Command
	work []job.Work
	// agent is nil when no attempt is left to make.
	agent agent.Agent
	// replays is false when every replay is already on record.
	replays bool
	models  map[string]model.Info
	regrade bool
	// onNodes gives, for the trials that go to Slurm, the --until that applies there.
	onNodes map[string]string
	// patience and stopLag are set on a node: see job.Pool and trial.Runner.
	patience, stopLag time.Duration
}

func (s *session) tasks() (tasks []*task.Task) {
	seen := map[*task.Task]bool{}
	for _, w := range s.work {
		if !seen[w.Task] {
			seen[w.Task], tasks = true, append(tasks, w.Task)
		}
	}
	return tasks
}

func (s *session) usesGPUs() bool {
	return slices.ContainsFunc(s.tasks(), func(t *task.Task) bool {
		return slices.ContainsFunc(t.Environments(), func(env *task.Environment) bool { return env.Resources.GPUs > 0 })
	})
}

func (s *session) borrowsGPUs() bool { return s.GPUsFrom == onSlurm && s.usesGPUs() }

// handsIn reports whether the work is on finished submissions.
func (s *session) handsIn() bool {
	return slices.ContainsFunc(s.work, func(w job.Work) bool { return w.Plan.Submission != "" })
}

// reaches reports whether this invocation goes as far as a stage.
func (s *session) reaches(stage string) bool {
	return s.until == "" || slices.Index(result.Stages, stage) <= slices.Index(result.Stages, s.until)
}

// parseAgent also checks that agent and model go together.
func (o *options) parseAgent() (agent.Agent, error) {
	if o.Agent == "" {
		return nil, errors.New("choose an agent with --agent: oracle runs the reference solution, and basic is a model's tool loop")
	}
	a, err := agent.Parse(o.Agent, o.Programs)
	if err != nil {
		return nil, err
	}
	switch traits := a.Traits(); {
	case traits.Model == agent.NeedsModel && o.Model == "":
		return nil, fmt.Errorf("the agent %s needs --model, as provider/name", traits.Name)
	case traits.Model == agent.NoModel:
		o.Model = "" // it may come from a settings file meant for other agents
	}
	return a, nil
}

// review finds every reason not to start that needs no key, network or sandbox.
func (s *session) review() error {
	s.models = map[string]model.Info{}
	for _, id := range s.modelIDs() {
		info, warnings, err := model.Describe(id, s.Models[id])
		if err != nil {
			return err
		}
		if info.Price == nil && (s.Caps.USD > 0 || id == s.Model && s.Budget.USD > 0) {
			return fmt.Errorf("%s has no price, so --max-usd and --budget-usd cannot be kept; "+
				"set input_price and output_price under [models.%q] in %s, or cap tokens instead", id, id, configFile)
		}
		warn(s.cmd, warnings...)
		s.models[id] = info
		if id != s.Model && s.Model != "" && model.Family(id) == model.Family(s.Model) ||
			id == s.Model && (slices.Contains(s.Judges, id) || id == s.auditor()) {
			warn(s.cmd, fmt.Sprintf(
				"the agent (%s) and the judge (%s) are of the same model family, and models tend to favour their own work", s.Model, id))
		}
	}
	var problems []string
	for _, t := range s.tasks() {
		s.adapt(t)
		if t.Budget.USD > 0 && s.Model != "" && s.models[s.Model].Price == nil {
			t.Budget.USD = 0
			t.Downgrades = append(t.Downgrades, "The task's dollar budget was not enforced, because the model has no price.")
		}
		for _, warning := range t.Warnings {
			warn(s.cmd, t.Name+": "+warning)
		}
		for _, problem := range s.problems(t) {
			problems = append(problems, fmt.Sprintf("%s (%s): %s", t.Name, t.Path, problem))
		}
	}
	return refusal(problems)
}

func (s *session) problems(t *task.Task) []string {
	if len(t.Problems) > 0 {
		return t.Problems
	}
	var problems []string
	if s.agent != nil {
		if err := s.agent.Check(t); err != nil {
			problems = append(problems, err.Error())
		}
	}
	if s.AtHour > 0 && t.CheckpointSeconds == 0 {
		problems = append(problems, "it takes no checkpoints, so --at-hour does not apply")
	}
	if t.Course != nil && len(t.Course.Steps) > 1 && slices.ContainsFunc(s.work, func(w job.Work) bool {
		return w.Task == t && w.Plan.Submission != ""
	}) {
		problems = append(problems, "it has several steps, which one finished submission cannot answer; use `reprise run`")
	}
	if s.dryRun {
		return problems
	}
	if len(s.Judges) == 0 && slices.ContainsFunc(t.Verifiers(), func(v *task.Verifier) bool { return v.NeedsModel }) {
		problems = append(problems,
			"its verifier calls a model; pass --judge provider/name, which it reaches through the gateway without the key")
	}
	if n := len(t.ForGrading().Rubric.JudgedLeaves()); n > 0 && len(s.Judges) == 0 && s.reaches(result.StageGrade) {
		problems = append(problems,
			fmt.Sprintf("%d of its rubric's leaves need a model; pass --judge provider/name, or --until replay to judge later", n))
	}
	if t.Protocol.ScoredByAudit() && s.auditor() == "" && s.reaches(result.StageAudit) {
		problems = append(problems, "its score is an audit's; pass --auditor provider/name, or --until replay to audit later")
	}
	return problems
}

func refusal(problems []string) error {
	const most = 30
	if len(problems) == 0 {
		return nil
	}
	text := strings.Join(problems[:min(len(problems), most)], "\n  ")
	if len(problems) > most {
		text += "\n  and " + plaintext.Count(len(problems)-most, "more problem")
	}
	return errors.New("nothing was run:\n  " + text)
}

// equip gathers what the trials share, and makes sure that it works before anything is spent.
func (s *session) equip() (*trial.Runner, error) {
	ctx := s.cmd.Context()
	r := &trial.Runner{
		Environments: s.environments(s.cmd), Meter: budget.NewMeter(s.Caps, nil), Agent: s.agent, Rehearsal: s.Rehearsal, Until: s.until,
		StartOver: s.startOver, StopLag: s.stopLag,
		Grading: trial.Grading{Votes: s.Votes, OneLeaf: s.OneLeaf, AtHour: s.AtHour, Experiments: !s.NoExperiments, Perturb: s.Perturb},
	}
	if err := s.connect(r); err != nil {
		return nil, err
	}
	if len(s.onNodes) > 0 || s.borrowsGPUs() {
		if err := slurm.Check(ctx); err != nil {
			return nil, fmt.Errorf("%w; --on local and --gpus-from local use this machine", err)
		}
	}
	// What runs on the nodes is checked there.
	here := len(s.onNodes) == 0
	var gpus []gpu.GPU
	if s.GPUsFrom != onSlurm && s.Sandbox != kube.Name && s.usesGPUs() {
		var err error
		if gpus, err = gpu.Discover(ctx, s.GPUMultipliers); err != nil {
			return nil, err
		}
	}
	r.GPUs = s.gpuPool(gpus)
	var problems []string
	needsSandbox := here && s.agent != nil
	for _, t := range s.tasks() {
		runs := here && (s.agent != nil || s.replays && t.Replay != nil || len(t.Verifiers()) > 0 && s.handsIn())
		needsSandbox = needsSandbox || runs
		if runs {
			for _, env := range t.Environments() {
				if err := r.Environments.Check(ctx, *env); err != nil {
					problems = append(problems, fmt.Sprintf("%s: %v", t.Name, err))
					break
				}
			}
		}
		if slices.ContainsFunc(r.Keys(), func(key string) bool { return slices.Contains(t.Secrets, key) }) {
			problems = append(problems,
				t.Name+": --pass-env would hand it the key of one of this job's models; give the task a key of its own")
		}
		if request := trial.GPURequest(t.Environment.Resources, 0); request.GPUs > 0 && runs && s.GPUsFrom != onSlurm {
			if err := r.GPUs.Check(request); err != nil {
				problems = append(problems, fmt.Sprintf("%s: %v (--gpus 0 runs it without, as a recorded downgrade)", t.Name, err))
			}
		}
	}
	if err := refusal(problems); err != nil {
		return nil, err
	}
	if needsSandbox {
		if err := s.checkSandbox(ctx, s.tasks()); err != nil {
			return nil, err
		}
	}
	for _, t := range s.tasks() {
		err := format.Fetch(ctx, t)
		if err == nil && s.agent != nil {
			_, err = s.agent.Files(ctx, t)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, err)
		}
	}
	if !here {
		s.readyNodes(r.Environments)
	}
	return r, nil
}

// connect opens each model once, so that all its callers back off together.
func (s *session) connect(r *trial.Runner) error {
	opened := map[string]*trial.Model{}
	var failure error
	open := func(id string, grades bool) *trial.Model {
		if opened[id] == nil && id != "" && failure == nil {
			var endpoint *model.Endpoint
			endpoint, _, failure = model.Resolve(id, s.Models[id], os.Getenv)
			if failure != nil {
				return nil
			}
			opened[id] = &trial.Model{Endpoint: endpoint, Client: provider.Open(endpoint)}
			// A mistake in the agent's model shows at its first call. One in a grader's would show only after the attempt was paid for.
			if grades && s.agent != nil {
				if err := provider.Check(s.cmd.Context(), endpoint); err != nil {
					failure = fmt.Errorf("the judge or auditor cannot be used, so nothing was run: %w", err)
				}
			}
		}
		return opened[id]
	}
	if s.agent != nil {
		r.Model = open(s.Model, false)
	}
	for _, id := range s.Judges {
		if s.reaches(result.StageGrade) || slices.ContainsFunc(s.tasks(), func(t *task.Task) bool { return len(t.Verifiers()) > 0 }) {
			if m := open(id, true); m != nil {
				r.Grading.Judges = append(r.Grading.Judges, *m)
			}
		}
	}
	if s.reaches(result.StageAudit) {
		r.Grading.Auditor = open(s.auditor(), true)
	}
	return failure
}
