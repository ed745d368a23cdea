package task

import (
	"context"
	"time"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// StagedDir is where a verifier finds, read-only, the files that its Staging made.
const StagedDir = "/opt/reprise/staged"

// Staging makes the files that a separate verifier scores, so that the submission never runs in the verifier's sandbox.
// They are kept in the record, and a verifier that is repeated gets the same ones.
type Staging struct {
	// Admit returns the first staged files, or why the verifier would refuse to score the submission.
	Admit func(ctx context.Context, submission evidence.Tree) (staged evidence.Snapshot, refusal string, err error)
	// Reruns add to them, in order.
	Reruns []Rerun
}

// A Rerun is a command that runs offline, in a new sandbox with the task's own software and hardware.
// Its user can write only to OutputDir, the logs and temporary folders.
type Rerun struct {
	// Command is run by bash, in Workdir. It is killed after TimeoutSeconds.
	Command, User, Workdir string
	Env                    []string
	TimeoutSeconds         float64
	// Processes and SharedMemoryMB replace the sandbox's limits.
	Processes      int
	SharedMemoryMB int64
	// Staged and Files are shown read-only. A source of Staged is a path among the staged files, and one of Files is the host's.
	Staged, Files []Share
	// OutputDir is an empty folder in the sandbox. What is written there is staged at Output, and what is printed at Log.
	OutputDir, Output, Log string
	// Record, if set, returns more files to stage, which describe the run, or why the verifier would refuse to score it.
	Record func(ctx context.Context, staged evidence.Tree, ran Ran) (added evidence.Snapshot, refusal string, err error)
}

// Ran says how a Rerun went.
type Ran struct {
	// Software identifies the sandbox's software, as in the trial's conditions.
	Software    string
	Started     time.Time
	Duration    time.Duration
	ExitCode    int
	OutOfMemory bool
}
