package result

import "github.com/reprise-eval/reprise/internal/stage"

// An Error is why a trial has no score.
type Error struct {
	Stage   stage.Name `json:"stage"`
	Kind    string     `json:"kind"`
	Message string     `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// The kinds of Error, besides those of model.ErrorKind and of package verifier.
const (
	FaultInterrupted  = "interrupted"
	FaultJobCap       = "job_cap"
	FaultSandboxStart = "sandbox_start"
	FaultSandboxLost  = "sandbox_lost"
	FaultDiskFull     = "disk_full"
	FaultUnjudged     = "unjudged"
	FaultUnaudited    = "unaudited"
	// FaultHarness is any other fault of ours.
	FaultHarness = "harness"
)
