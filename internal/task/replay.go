package task

import (
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// Replay says how a submission is run again.
type Replay struct {
	// Dir is where the submission is placed.
	Dir string `json:"dir"`
	// Exactly one of Entrypoint, a script's path, and Command is set.
	Entrypoint string `json:"entrypoint,omitempty"`
	Command    string `json:"command,omitempty"`
	// Outputs are removed first, and are the evidence. With none, the evidence is whatever the replay wrote.
	Outputs evidence.Patterns `json:"outputs,omitempty"`
	// Remove is also removed first.
	Remove         evidence.Patterns `json:"remove,omitempty"`
	TimeoutSeconds float64           `json:"timeout_sec"`
	Network        network.Policy    `json:"network"`
	// Setup runs first, with SetupNetwork and without the inputs.
	Setup               string         `json:"setup,omitempty"`
	SetupNetwork        network.Policy `json:"setup_network,omitzero"`
	SetupTimeoutSeconds float64        `json:"setup_timeout_sec,omitempty"`
	Repeats             int            `json:"repeats"`
	// RequirePrograms must be run, and RequireInputs opened, or the replay meets no claim.
	// A program is a name or an absolute path; an input is a file or folder, by its path in the sandbox.
	RequirePrograms []string `json:"require_programs,omitempty"`
	RequireInputs   []string `json:"require_inputs,omitempty"`
	// Retries are tried in order, each from nothing, while the replay fails within RetryUnderSeconds.
	Retries           []Retry `json:"retries,omitempty"`
	RetryUnderSeconds float64 `json:"retry_under_sec,omitempty"`
}

// A Retry is a repair that the user asked for: shell commands that run before the entry point, in its shell.
type Retry struct {
	Name    string `json:"name"`
	Prelude string `json:"prelude"`
}

// Clears reports whether a path is removed before the replay.
func (r *Replay) Clears(name string) bool { return r.Outputs.Match(name) || r.Remove.Match(name) }

// A Probe is another set of inputs. Its folders are laid over the inputs and the submission.
type Probe struct{ Name, Inputs, Submission string }

// GeneratedProbes says which data may be changed to test a result.
type GeneratedProbes struct {
	Off bool
	// Exclude matches paths below the inputs' folder, or for a task without inputs below the submission.
	Exclude evidence.Patterns
	// Keep names the keys and columns whose values are valid only as they are.
	Keep []string
}
