package task

import (
	"cmp"
	"context"
	"slices"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task/network"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// Where things are inside the sandbox of a task that is attempted in place.
const (
	AgentLogsDir    = "/logs/agent"
	VerifierLogsDir = "/logs/verifier"
	ArtifactsDir    = "/logs/artifacts"
	TestsDir        = "/tests"
)

// InPlace describes an attempt that is made in the environment's own working directory, as Harbor's are.
type InPlace struct {
	Startup
	// Submission, if set, is the folder in the sandbox that is handed in. Otherwise the artifacts are.
	Submission string
	Keep       Keep
}

// Keep says which of the agent's processes outlive its step.
type Keep string

// The choices. The zero value keeps listeners.
const (
	KeepListeners Keep = "listeners"
	KeepNone      Keep = "none"
	KeepAll       Keep = "all"
)

// Startup is what readies a sandbox once it runs.
type Startup struct {
	// Network holds while neither the agent nor a verifier is running.
	Network network.Policy
	// Files is a folder that is copied into the working directory, and Setup a script among them to run.
	Files, Setup string
	Health       *Healthcheck
}

// A Healthcheck is a command that must succeed before work starts. Times are in seconds.
type Healthcheck struct {
	Command                                       string
	Interval, Timeout, StartPeriod, StartInterval float64
	// Retries is how many failures are too many, once the start period is over.
	Retries int
}

// A Step is one part of an attempt: the agent works on a brief, and a verifier may then score the work.
type Step struct {
	Name    string
	Startup Startup
	Brief   string
	// Solution is run by the oracle, with SolutionEnv.
	Solution    string
	SolutionEnv []string
	// User, TimeoutSeconds and Network are the agent's.
	User           string
	TimeoutSeconds float64
	Network        network.Policy

	// Hooks run before the Artifacts are collected.
	Hooks     []Hook
	Artifacts []Artifact
	// Verifier is nil when the submission is graded by replay instead.
	Verifier *Verifier
	// MinRewards, if any is missed, makes this step the last.
	MinRewards map[string]float64
}

// A Hook is a command that prepares artifacts. An empty Service is the sandbox itself.
type Hook struct {
	Command, Service, User string
	TimeoutSeconds         float64
}

// An Artifact is a file or folder to keep. An empty Service is the sandbox itself.
type Artifact struct {
	Source, Destination, Service string
	// Exclude holds tar's patterns.
	Exclude []string
}

// A Verifier is a task's own program for scoring a step.
type Verifier struct {
	// Tests are folders that are laid over each other at TestsDir.
	Tests []string
	// Files are other folders that are copied in.
	Files []Share
	// Command, if set, is run by bash instead of the tests' test.sh.
	Command string
	// Separate, if set, is the verifier's own environment, which gets only the artifacts. Startup readies it.
	Separate *Environment
	Startup  Startup
	// BundledTests is set if that environment is the verifier's alone, so that its own TestsDir, if it has one, is used as it is.
	BundledTests bool
	// Staging, if set, makes the files that a separate verifier gets instead of the artifacts.
	Staging *Staging

	User           string
	TimeoutSeconds float64
	Network        network.Policy
	Env            []string
	// ModelEnv maps variables to those of the gateway whose values they take, when the job has a judge.
	ModelEnv map[string]string
	// NeedsModel is set when it cannot run without a judge.
	NeedsModel bool
	// JudgeCalls is the fewest calls that it makes to the judge, and JudgeInputTokens roughly what they send. Both are 0 if unknown.
	JudgeCalls       int
	JudgeInputTokens int64
	// Review, if set, reads what else the verifier's logs say. Reward is nil if there is none.
	Review func(logs evidence.Tree, reward *float64) (Review, error)
}

// A Review is what a verifier reported besides its reward.
type Review struct {
	// Withheld, if set, is the kind of fault that leaves the step without a score, and Why explains it.
	Withheld, Why string
	Rubric        *rubric.Graded
}

// Rules are a benchmark's own conditions on a submission that is replayed.
type Rules interface {
	// Admit returns what is replayed of what was delivered, or why nothing is.
	Admit(ctx context.Context, delivered evidence.Tree) (admitted evidence.Snapshot, rejection string, err error)
	// Enforce fails the leaves whose conditions are not met.
	Enforce(ctx context.Context, graded *rubric.Graded, admitted, regenerated evidence.Tree) (*rubric.Graded, error)
}

// AllSteps returns the steps of the attempt. A task that declares none has one, which its own fields describe.
func (t *Task) AllSteps() []Step {
	if len(t.Steps) > 0 {
		return t.Steps
	}
	return []Step{{Brief: t.Brief, Solution: t.Solution, SolutionEnv: t.SolutionEnv, TimeoutSeconds: t.Budget.Seconds, Network: t.Network}}
}

// Verifiers lists the task's own verifiers.
func (t *Task) Verifiers() (verifiers []*Verifier) {
	for _, step := range t.Steps {
		if step.Verifier != nil {
			verifiers = append(verifiers, step.Verifier)
		}
	}
	return verifiers
}

// ForGrading returns the task as our own grading stages see it. If the task has a verifier, that applies the rubric,
// so the result has none.
func (t *Task) ForGrading() *Task {
	if len(t.Verifiers()) == 0 {
		return t
	}
	verified := *t
	verified.Rubric = nil
	return &verified
}

// Environments lists the task's environment, and then those of its separate verifiers.
func (t *Task) Environments() []*Environment {
	all := []*Environment{&t.Environment}
	for _, v := range t.Verifiers() {
		if v.Separate != nil {
			all = append(all, v.Separate)
		}
	}
	return all
}

// At returns the task as the agent sees it during one of its steps.
func (t *Task) At(step *Step) *Task {
	now := *t
	now.Brief = step.Brief
	now.Solution = step.Solution
	now.SolutionEnv = step.SolutionEnv
	now.Network = step.Network
	now.Budget.Seconds = step.TimeoutSeconds
	return &now
}

// NeedsUsers reports whether anything in one of the task's environments runs as a user other than root.
func (t *Task) NeedsUsers(env *Environment) bool {
	users := []string{env.User}
	for _, step := range t.Steps {
		if v := step.Verifier; v != nil && cmp.Or(v.Separate, &t.Environment) == env {
			users = append(users, v.User)
		}
		if env == &t.Environment {
			users = append(users, step.User)
			if v := step.Verifier; v != nil && v.Staging != nil {
				for _, rerun := range v.Staging.Reruns {
					users = append(users, rerun.User)
				}
			}
			for _, hook := range step.Hooks {
				users = append(users, hook.User)
			}
		}
	}
	return slices.ContainsFunc(users, func(user string) bool { return user != "" && user != "root" && user != "0" })
}
