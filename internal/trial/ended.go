package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/reprise-eval/reprise/internal/job/lease"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// The names of an ended attempt's record and of its workspace, in the kept folder.
const (
	endedFile      = "ended.json"
	endedWorkspace = "submission"
)

// worthASync is how long an attempt must have worked for its end to be made safe from a power cut.
const worthASync = time.Minute

// An endedAttempt lacks only its submission, which is still a folder.
type endedAttempt struct {
	result.Attempt
	// Kernel is set if the folder was not synced. Only this machine, until it restarts, is then sure to see it whole.
	Kernel string `json:"kernel,omitempty"`
}

// setAside keeps an attempt whose agent has ended, so that a fault while it is frozen does not lose it.
func setAside(ctx context.Context, p *pass, a *result.Attempt, workspace string) (err error) {
	ended := endedAttempt{Attempt: *a}
	if ended.Starter, err = p.store.Fold(ctx, a.Starter); err != nil {
		return err
	}
	if err := cmp.Or(p.folder.Job.Writable(), os.MkdirAll(p.keptPath(""), 0o700), p.trace.Sync()); err != nil {
		return err
	}
	if err := errors.Join(evidence.RemoveAll(p.keptPath(endedFile)), evidence.RemoveAll(p.keptPath(endedWorkspace))); err != nil {
		return err
	}
	_ = os.Chmod(workspace, 0o755) // A folder must be writable to be moved.
	if err := os.Rename(workspace, p.keptPath(endedWorkspace)); err != nil {
		return err
	}

	if budget.Duration(a.Spent.Seconds) < worthASync {
		ended.Kernel = lease.Kernel()
		data, err := json.Marshal(ended)
		if err != nil {
			return err
		}
		return os.WriteFile(p.keptPath(endedFile), data, 0o644)
	}
	if err := evidence.SyncFolder(p.keptPath("")); err != nil {
		return err
	}
	if err := p.keep(endedFile, ended); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(p.keptPath(checkpointFile)), evidence.RemoveAll(p.keptPath(checkpointBlobs)))
}

// readEnded returns the attempt that was set aside, or nil if there is none that is sure to be whole.
func readEnded(p *pass) *result.Attempt {
	ended, err := record.ReadJSON[endedAttempt](p.keptPath(endedFile))
	if ended == nil || err != nil {
		return nil
	}
	if ended.Kernel != "" && ended.Kernel != lease.Kernel() {
		return nil
	}
	if ended.Starter, err = p.store.Unfold(ended.Starter); err != nil {
		return nil
	}
	return &ended.Attempt
}

// freezeEnded stores the workspace that was set aside.
func freezeEnded(ctx context.Context, p *pass) (evidence.Snapshot, error) {
	p.enter(stage.Freeze)
	return p.store.Freeze(ctx, p.keptPath(endedWorkspace), evidence.Halted, nil)
}
