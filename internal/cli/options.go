package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// settings are what decide a job's results. They are kept in job.json, for resume, and hold no key.
type settings struct {
	format.Options
	Agent     string `json:"agent,omitempty"`
	Model     string `json:"model,omitempty"`
	Rehearsal bool   `json:"rehearsal,omitempty"`
	// Budget overrides the tasks' own, and Caps bounds the whole job.
	Budget budget.Limits `json:"budget"`
	Caps   budget.Limits `json:"caps"`

	// AgentVersion is the agent's when the job started.
	AgentVersion string `json:"agent_version,omitempty"`

	clusterSettings
	backendSettings
	Image         string  `json:"image,omitempty"`
	GPUs          int     `json:"gpus"` // negative leaves it to the task
	ReplayTimeout float64 `json:"replay_timeout_sec,omitempty"`
	Concurrency   int     `json:"concurrency"`

	Judges  []string `json:"judges,omitempty"`
	Votes   int      `json:"votes,omitempty"`
	OneLeaf bool     `json:"one_leaf,omitempty"`
	Auditor string   `json:"auditor,omitempty"`
	AtHour  float64  `json:"at_hour,omitempty"`

	NoExperiments bool `json:"no_experiments,omitempty"`
	Perturb       bool `json:"perturb,omitempty"`

	// The tables of reprise.toml.
	Models         map[string]model.Settings `json:"models,omitempty"`
	Programs       map[string]agent.Program  `json:"agents,omitempty"`
	GPUMultipliers map[string]float64        `json:"gpu_multipliers,omitempty"`
}

// options are the settings, and the flags that matter to one invocation only.
type options struct {
	settings
	include, exclude []string
	limit, attempts  int
	out, until       string
	config, tasksAt  string
	// firstSource is the first TASKS argument, for suggesting the next command.
	firstSource string
	json        bool
	exitStatus  bool
	dryRun      bool
	detach      bool
	startOver   bool
}

func newOptions() *options {
	return &options{settings: settings{backendSettings: backendSettings{Sandbox: "auto"}, GPUs: -1, Concurrency: 4, Votes: 1}, attempts: 1}
}

// Each group of flags takes its defaults from what the options already hold.

func (o *options) filterFlags(f *pflag.FlagSet) {
	f.StringArrayVarP(&o.include, "include", "i", nil, "only tasks whose name matches `GLOB` (repeatable)")
	f.StringArrayVarP(&o.exclude, "exclude", "x", nil, "leave out tasks whose name matches `GLOB` (repeatable)")
}

func (o *options) taskFlags(f *pflag.FlagSet) {
	o.filterFlags(f)
	f.IntVarP(&o.limit, "limit", "l", 0, "at most `N` tasks")
	f.StringVar(&o.Split, "split", "", "only the tasks of the split `NAME`")
	f.BoolVar(&o.CodeDev, "code-dev", false, "PaperBench: grade the code alone, and run nothing")
	f.IntVar(&o.MaxDepth, "max-depth", 0, "PaperBench: fold the rubric at level `N`")
	f.BoolVar(&o.ResourcesProvided, "resources-provided", false, "PaperBench: give no weight to acquiring data and models")
	f.BoolVar(&o.PythonRetries, "python-retries", false, "PaperBench: retry a quick failure under other Python setups")
	o.sideFileFlags(f)
	f.BoolVar(&o.Replay, "replay", false,
		"RECLAIM: add a clean, offline replay; PaperBenchX: grade by that and our judge, not by the package's verifier")
	f.StringSliceVar(&o.PassEnv, "pass-env", nil, "Harbor: let tasks read this machine's variable `NAME` (repeatable)")
	f.StringVar(&o.Keep, "keep-processes", "",
		"Harbor: `WHICH` of the agent's processes live on for the verifier: listeners (the default), none or all")
}

// sideFileFlags name the parts of tasks that lie elsewhere. The tasks' digests cover them, so a job may be told that they have moved.
func (o *options) sideFileFlags(f *pflag.FlagSet) {
	f.StringVar(&o.Papers, "papers", "", "RECLAIM: take papers from `DIR` instead of arXiv")
	f.StringVar(&o.Overrides, "overrides", "", "RECLAIM: pin targets from `FILE`")
}

func (o *options) agentFlags(f *pflag.FlagSet) {
	f.StringVarP(&o.Agent, "agent", "a", "",
		"the `AGENT`: oracle, nop, script:FILE, basic, iterative, validating, claude-code, codex, mini-swe-agent or human")
	f.StringVarP(&o.Model, "model", "m", "", "the agent's `MODEL`, as provider/name")
	f.IntVarP(&o.attempts, "attempts", "k", o.attempts, "`N` attempts at each task")
	f.BoolVar(&o.Rehearsal, "rehearse", false, "let the agent run the clean replay, at its own expense")
	f.Float64Var(&o.Budget.Seconds, "timeout", 0, "`SECONDS` for each attempt, instead of the task's")
	f.Int64Var(&o.Budget.Tokens, "budget-tokens", 0, "`N` tokens for each attempt, instead of the task's")
	f.Float64Var(&o.Budget.USD, "budget-usd", 0, "`DOLLARS` for each attempt, instead of the task's")
	f.Float64Var(&o.Budget.H100Hours, "budget-h100-hours", 0, "H100-equivalent `HOURS` for each attempt, instead of the task's")
}

func (o *options) machineFlags(f *pflag.FlagSet) {
	o.backendFlags(f)
	f.StringVar(&o.Image, "image", "", "run in `IMAGE` instead of the task's environment; \"host\" is this machine's system folders")
	f.Var(optionalCount{&o.GPUs}, "gpus", "`N` GPUs for each trial, instead of the task's")
	f.Float64Var(&o.ReplayTimeout, "replay-timeout", 0, "`SECONDS` for each replay, instead of the task's")
}

func (o *options) judgeFlags(f *pflag.FlagSet) {
	f.StringSliceVar(&o.Judges, "judge", o.Judges, "the `MODEL` that judges rubric leaves; several make a jury")
	f.IntVar(&o.Votes, "votes", o.Votes, "ask each judge `N` times")
	f.BoolVar(&o.OneLeaf, "one-leaf", o.OneLeaf, "judge one leaf at a time, by PaperBench's own procedure")
}

func (o *options) gradingFlags(f *pflag.FlagSet) {
	o.judgeFlags(f)
	f.StringVar(&o.Auditor, "auditor", o.Auditor, "the `MODEL` that audits trials, or none (default: the judge)")
	f.BoolVar(&o.NoExperiments, "no-experiments", o.NoExperiments,
		"make no extra replays to see whether a literal or a shipped file feeds a result")
	f.BoolVar(&o.Perturb, "perturb", o.Perturb, "on a task with no probes, also replay with the inputs' numbers nudged")
	f.Float64Var(&o.AtHour, "at-hour", o.AtHour, "grade the checkpoint nearest `HOUR` instead of the final submission")
}

func (o *options) jobFlags(f *pflag.FlagSet) {
	f.IntVarP(&o.Concurrency, "concurrency", "n", o.Concurrency, "`N` trials at once")
	f.Float64Var(&o.Caps.USD, "max-usd", o.Caps.USD, "stop the job at `DOLLARS`, grading included")
	f.Int64Var(&o.Caps.Tokens, "max-tokens", o.Caps.Tokens, "stop the job at `N` tokens, grading included")
	f.Float64Var(&o.Caps.H100Hours, "max-h100-hours", o.Caps.H100Hours, "stop the job at so many H100-equivalent `HOURS`")
	f.Float64Var(&o.Caps.Seconds, "max-seconds", o.Caps.Seconds, "stop the job after `SECONDS`")
	f.StringVar(&o.until, "until", "", "stop after `STAGE`: "+strings.Join(result.Stages, ", "))
	f.BoolVar(&o.dryRun, "dry-run", false, "estimate the cost; run and spend nothing")
	f.BoolVar(&o.exitStatus, "exit-status", false, "exit 1 unless every verdict is reproduced")
	o.clusterFlags(f)
	o.commonFlags(f)
}

func (o *options) outFlag(f *pflag.FlagSet) {
	f.StringVarP(&o.out, "out", "o", "", "the job folder, a new or empty `DIR` (default jobs/<time>)")
}

func (o *options) commonFlags(f *pflag.FlagSet) {
	f.BoolVar(&o.json, "json", false, "print JSON")
	f.StringVar(&o.config, "config", "", "read settings from `FILE` (default "+configFile+", if there is one)")
	f.SortFlags = false
}

// optionalCount is a flag for which 0 differs from not given.
type optionalCount struct{ n *int }

func (c optionalCount) Type() string { return "int" }

func (c optionalCount) String() string {
	if *c.n < 0 {
		return ""
	}
	return fmt.Sprint(*c.n)
}

func (c optionalCount) Set(text string) error {
	if _, err := fmt.Sscanf(text+"\n", "%d\n", c.n); err != nil || *c.n < 0 {
		return fmt.Errorf("it must be a count, such as 1; choose which devices with CUDA_VISIBLE_DEVICES")
	}
	return nil
}

var keepChoices = []string{string(task.KeepListeners), string(task.KeepNone), string(task.KeepAll)}

// check refuses values that make no sense, and makes paths hold from any folder.
func (o *options) check() (err error) {
	for _, limit := range []struct {
		flag         string
		value, least float64
	}{
		{"attempts", float64(o.attempts), 1}, {"concurrency", float64(o.Concurrency), 1}, {"votes", float64(o.Votes), 1},
		{"limit", float64(o.limit), 0}, {"max-depth", float64(o.MaxDepth), 0}, {"at-hour", o.AtHour, 0},
		{"timeout", o.Budget.Seconds, 0}, {"replay-timeout", o.ReplayTimeout, 0},
		{"budget-tokens", float64(o.Budget.Tokens), 0}, {"budget-usd", o.Budget.USD, 0}, {"budget-h100-hours", o.Budget.H100Hours, 0},
		{"max-tokens", float64(o.Caps.Tokens), 0},
		{"max-usd", o.Caps.USD, 0},
		{"max-h100-hours", o.Caps.H100Hours, 0},
		{"max-seconds", o.Caps.Seconds, 0},
	} {
		if limit.value < limit.least || math.IsNaN(limit.value) || math.IsInf(limit.value, 0) {
			return fmt.Errorf("--%s must be a number of %g or more", limit.flag, limit.least)
		}
	}
	if o.until != "" && !slices.Contains(result.Stages, o.until) {
		return fmt.Errorf("--until %s is not a stage; %s", o.until, plaintext.Suggest(o.until, result.Stages))
	}
	if err := cmp.Or(o.checkBackend(), o.checkCluster()); err != nil {
		return err
	}
	if o.Keep != "" && !slices.Contains(keepChoices, o.Keep) {
		return fmt.Errorf("--keep-processes %s is unknown; %s", o.Keep, plaintext.Suggest(o.Keep, keepChoices))
	}
	if slices.ContainsFunc(o.PassEnv, func(name string) bool { return strings.Contains(name, "=") }) {
		return errors.New("--pass-env takes a name alone; set the value in your environment, so that it is not recorded")
	}
	paths := []*string{&o.Papers, &o.Overrides}
	if strings.ContainsRune(o.Split, '/') || strings.HasSuffix(o.Split, ".txt") {
		paths = append(paths, &o.Split)
	}
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	if file, ok := strings.CutPrefix(o.Agent, "script:"); ok && file != "" && err == nil {
		file, err = filepath.Abs(file)
		o.Agent = "script:" + file
	}
	return err
}

// auditor returns the model that audits, or "".
func (s *settings) auditor() string {
	switch {
	case s.Auditor == "none":
		return ""
	case s.Auditor == "" && len(s.Judges) > 0:
		return s.Judges[0]
	}
	return s.Auditor
}

// modelIDs lists every model that the job calls.
func (s *settings) modelIDs() []string {
	ids := slices.DeleteFunc(append([]string{s.Model, s.auditor()}, s.Judges...), func(id string) bool { return id == "" })
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}
