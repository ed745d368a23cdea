package native

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// MaxRepeats bounds [replay] repeats, and MaxRequirements require_programs and require_inputs together.
const (
	MaxRepeats      = 1000
	MaxRequirements = 100
)

const defaultReplayTimeout, defaultSetupTimeout = 3600, 1800 // seconds

var notForBash = regexp.MustCompile(`^(bash|sh|make|python[\d.]*|Rscript|julia) |\.(py|[rR]|jl|m|ipynb)$`)

func readReplay(table *fields.Table, t *task.Task) *task.Replay {
	r := &task.Replay{
		Dir: task.SubmissionDir, Entrypoint: table.String("entrypoint"), Command: strings.TrimSpace(table.String("command")),
		TimeoutSeconds: cmp.Or(table.Positive("timeout_sec"), defaultReplayTimeout), Network: network.Policy{Mode: network.None},
		Setup: strings.TrimSpace(table.String("setup")), Repeats: int(cmp.Or(table.Count("repeats", 1), 1)),
	}
	if timeout := table.Positive("setup_timeout_sec"); r.Setup != "" {
		r.SetupNetwork = t.Network
		r.SetupTimeoutSeconds = cmp.Or(timeout, defaultSetupTimeout)
	}
	patterns := func(key string, raw []string) evidence.Patterns {
		parsed, err := evidence.ParsePatterns(raw)
		if err != nil {
			table.Mistakef("%s: %v", key, err)
		}
		for _, pattern := range raw {
			if strings.Contains(pattern, ", ") {
				t.Warnf("%s: %s: %q is one pattern; put each of several in its own quotes", table.Place, key, pattern)
			}
		}
		return parsed
	}
	outputs := table.Strings("outputs")
	if len(outputs) == 0 { // with an empty list too, since no outputs at all would make every written file evidence
		outputs = []string{"outputs"}
	}
	r.Outputs = patterns("outputs", outputs)
	r.Remove = patterns("remove", table.Strings("remove"))
	if r.Repeats > MaxRepeats {
		table.Mistakef("repeats must be at most %d", MaxRepeats)
	}
	if r.Command != "" && r.Entrypoint != "" {
		table.Mistakef("both entrypoint and command are set; keep one")
	}
	if r.Command == "" {
		written := cmp.Or(r.Entrypoint, "reproduce.sh")
		clean, ok := evidence.CleanPath(written)
		r.Entrypoint = clean
		if !ok || r.Entrypoint == "." {
			table.Mistakef("entrypoint %q must be a file inside the submission", written)
		} else if r.Clears(r.Entrypoint) {
			table.Mistakef("outputs or remove would delete the entry point %s; narrow them", r.Entrypoint)
		} else if notForBash.MatchString(written) {
			t.Warnf("%s: entrypoint %q names a file that bash runs; to run another program, set command instead", table.Place, written)
		}
	}
	readRequirements(table, r)
	table.RejectUnknown()
	return r
}

func readGeneratedProbes(table *fields.Table) (g task.GeneratedProbes) {
	g.Off = table.Has("generate") && !table.Bool("generate")
	g.Keep = table.Strings("keep")
	var err error
	if g.Exclude, err = evidence.ParsePatterns(table.Strings("exclude")); err != nil {
		table.Mistakef("exclude: %v", err)
	}
	table.RejectUnknown()
	return g
}

func readRequirements(table *fields.Table, r *task.Replay) {
	programs := table.Strings("require_programs")
	inputs := table.Strings("require_inputs")
	if len(programs)+len(inputs) > MaxRequirements {
		table.Mistakef("more than %d programs and inputs are required; require a folder of inputs instead", MaxRequirements)
		return
	}
	for _, name := range programs {
		if name == "" || strings.ContainsAny(name, "\x00\n") || !path.IsAbs(name) && strings.ContainsAny(name, "/ ") {
			table.Mistakef("require_programs: %q must be a program's name, without arguments, or its absolute path", name)
		}
		r.RequirePrograms = append(r.RequirePrograms, name)
	}
	for _, name := range inputs {
		full := path.Clean(name)
		if !path.IsAbs(name) {
			full = path.Join(task.InputsDir, name)
		}
		if _, inside := evidence.CleanPath(name); name == "" || !inside && !path.IsAbs(name) || strings.ContainsAny(name, "\x00\n*") {
			table.Mistakef("require_inputs: %q must be one file or folder, relative to %s", name, task.InputsDir)
		}
		r.RequireInputs = append(r.RequireInputs, full)
	}
}
