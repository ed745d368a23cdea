package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/job/lease"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// The names in the kept folder.
const (
	checkpointFile  = "checkpoint.json"
	checkpointBlobs = "blobs"
	endedFile       = "ended.json"
	endedWorkspace  = "submission"
)

const (
	// After a freeze that took longer than slowFreeze, the workspace waits restAfterFreeze times as long for the next.
	slowFreeze      = 10 * time.Second
	restAfterFreeze = 10
	// worthASync is how long an attempt must have worked for its end to be made safe from a power cut.
	worthASync = time.Minute
)

// A checkpoint is a built-in agent's attempt after one of its turns.
type checkpoint struct {
	// NextEvent is where the trace stood.
	NextEvent int             `json:"next_event"`
	Spent     budget.Spent    `json:"spent"`
	Agent     json.RawMessage `json:"agent"`
	// Files is the workspace, folded, as it was Behind turns before.
	Files  evidence.Snapshot `json:"files"`
	Behind int               `json:"behind"`
	// GPUs, Downgrades and Timed are for the attempt's record.
	GPUs       []string            `json:"gpus"`
	Downgrades []string            `json:"downgrades"`
	Timed      []result.Checkpoint `json:"timed"`
}

func (r *run) resumable() bool {
	return r.Agent != nil && r.Agent.Traits().Resumes && r.task.Course == nil
}

func unusableCheckpoint(err error) error {
	return fmt.Errorf("the attempt cannot go on from its checkpoint: %w; `resume --start-over` begins it anew", err)
}

func (r *run) dropCheckpoints() (err error) {
	for _, name := range []string{endedFile, checkpointFile, endedWorkspace, checkpointBlobs} {
		err = cmp.Or(err, evidence.RemoveAll(r.kept(name)))
	}
	return err
}

// A checkpointer saves an attempt after each turn, in a store that holds only the latest files.
type checkpointer struct {
	*workplace
	store   *evidence.Store
	tracker *evidence.Tracker
	last    checkpoint
	// held is what the store must keep for last.
	held       map[string]bool
	nextFreeze time.Time
}

// fillWorkspace puts the starter there, or the checkpoint's files, and has the session save checkpoints.
func (w *workplace) fillWorkspace(ctx context.Context, a *result.Attempt, session *agent.Session) (err error) {
	from := w.record.Job.Store
	if w.task.Starter != "" {
		if a.Starter, err = from.Freeze(ctx, w.task.Starter, evidence.Borrowed, task.KeepStarter); err != nil {
			return err
		}
	}
	if !w.resumable() {
		return from.Restore(ctx, a.Starter, w.workspace)
	}
	c := &checkpointer{workplace: w, store: evidence.NewStore(w.kept(checkpointBlobs))}
	c.tracker, session.Checkpoint = c.store.Track(w.workspace), c.save
	if w.history.checkpoint == nil {
		return from.Restore(ctx, a.Starter, w.workspace)
	}
	c.last = *w.history.checkpoint
	files, err := c.store.Unfold(c.last.Files)
	if err == nil {
		c.held, err = c.contents(c.last.Files, files)
	}
	if err == nil {
		err = c.store.Restore(ctx, files, w.workspace)
	}
	if err != nil {
		return unusableCheckpoint(err)
	}
	session.Resumed = c.last.Agent
	session.Notice = restartNotice(c.last.Behind, len(files.Of(evidence.Omitted)))
	w.gpuNames, w.timed = c.last.GPUs, c.last.Timed
	w.restarts = append(c.last.Downgrades, fmt.Sprintf(
		"The attempt went on from a checkpoint after %s, at event %d; its processes, and its files outside the workspace, were lost.",
		budget.Duration(c.last.Spent.Seconds).Round(time.Second), w.trace.Next()))
	session.Trace.Record(trace.Note{
		Topic: "checkpoint",
		Text:  fmt.Sprintf("going on from the checkpoint before event %d", c.last.NextEvent),
	})
	return nil
}

func restartNotice(behind, omitted int) string {
	text := "The machine was restarted before this turn, through no fault of yours. " + task.SubmissionDir +
		" was restored. Your background processes are gone, and so is all that you installed or wrote elsewhere."
	if behind > 0 {
		text += fmt.Sprintf(" What your last %d turns before this one did to the files is also lost.", behind)
	}
	if omitted > 0 {
		text += fmt.Sprintf(" %d paths could not be kept.", omitted)
	}
	return text
}

func (c *checkpointer) save(ctx context.Context, state any) (err error) {
	defer c.meter.Pause()()
	if err := c.undisturbed(ctx); err != nil {
		return err
	}
	next := checkpoint{Files: c.last.Files, Behind: c.last.Behind + 1, GPUs: c.gpuNames, Downgrades: c.restarts, Timed: c.timedSoFar()}
	held := c.held
	if began := time.Now(); began.After(c.nextFreeze) {
		if err := c.machine.Flush(ctx); err != nil {
			return err
		}
		files, err := c.tracker.Freeze(ctx, evidence.Live, nil)
		if err == nil {
			next.Files, err = c.store.Fold(ctx, files)
		}
		if err == nil {
			held, err = c.contents(next.Files, files)
		}
		if err != nil {
			return err
		}
		next.Behind = 0
		if time.Since(began) > slowFreeze {
			c.nextFreeze = time.Now().Add(restAfterFreeze * time.Since(began))
		}
	}
	if next.Agent, err = json.Marshal(state); err != nil {
		return err
	}
	next.NextEvent, next.Spent = c.trace.Next(), c.meter.Spent()
	// The trace goes first, so that the audit sees every command that shaped the files.
	if err := c.trace.Sync(); err != nil {
		return err
	}
	if err := c.keep(checkpointFile, next); err != nil {
		return err
	}
	for sum := range c.held {
		if !held[sum] {
			_ = os.Remove(c.store.Path(sum))
		}
	}
	c.last, c.held = next, held
	return nil
}

// contents returns all that the store holds for a snapshot.
func (c *checkpointer) contents(folded, files evidence.Snapshot) (map[string]bool, error) {
	held := map[string]bool{}
	for _, e := range files.Of(evidence.File) {
		held[e.SHA256] = true
	}
	for _, e := range folded.Of(evidence.Folded) {
		parts, err := c.store.Parts(e.SHA256)
		if err != nil {
			return nil, err
		}
		for _, sum := range append(parts, e.SHA256) {
			held[sum] = true
		}
	}
	return held, nil
}

// takeTimedCheckpoints snapshots the workspace for the record, at the task's interval, until stop is called.
func (w *workplace) takeTimedCheckpoints(ctx context.Context) (stop func()) {
	if w.task.CheckpointSeconds == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	store, interval := w.record.Job.Store, budget.Duration(w.task.CheckpointSeconds)
	tracker := store.Track(w.workspace)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			// By the attempt's own clock, which a restart does not set back.
			case <-time.After(interval - budget.Duration(w.meter.Spent().Seconds)%interval):
			}
			seconds, earlier := w.meter.Spent().Seconds, w.timedSoFar()
			last := 0.0
			if len(earlier) > 0 {
				last = earlier[len(earlier)-1].Seconds
			}
			if budget.Duration(seconds)/interval == budget.Duration(last)/interval { // the clock stood still meanwhile
				continue
			}
			if w.machine.Flush(ctx) != nil {
				continue
			}
			snapshot, err := tracker.Freeze(ctx, evidence.Live, nil)
			if err != nil {
				continue
			}
			if taken, err := result.NewCheckpoint(ctx, store, seconds, snapshot); err == nil {
				w.timing.Lock()
				w.timed = append(w.timed, taken)
				w.timing.Unlock()
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (w *workplace) timedSoFar() []result.Checkpoint {
	w.timing.Lock()
	defer w.timing.Unlock()
	return slices.Clone(w.timed)
}

// An endedAttempt lacks only its submission, which is still a folder.
type endedAttempt struct {
	result.Attempt
	// Kernel is set if the folder was not synced, so that only this machine, until it restarts, is sure to see it whole.
	Kernel string `json:"kernel,omitempty"`
}

// setAside keeps an ended attempt of any agent, so that a fault while it is frozen does not lose it.
func (r *run) setAside(ctx context.Context, a *result.Attempt, workspace string) (err error) {
	ended := endedAttempt{Attempt: *a, Kernel: lease.Kernel()}
	if ended.Starter, err = r.record.Job.Store.Fold(ctx, a.Starter); err != nil {
		return err
	}
	if err := cmp.Or(r.record.Job.Writable(), os.MkdirAll(r.kept(""), 0o700), r.trace.Sync()); err != nil {
		return err
	}
	_ = os.Chmod(workspace, 0o755) // a folder must be writable to be moved
	if err := errors.Join(evidence.RemoveAll(r.kept(endedFile)), evidence.RemoveAll(r.kept(endedWorkspace)),
		os.Rename(workspace, r.kept(endedWorkspace))); err != nil {
		return err
	}
	if budget.Duration(a.Spent.Seconds) < worthASync {
		data, err := json.Marshal(ended)
		return cmp.Or(err, os.WriteFile(r.kept(endedFile), data, 0o644))
	}
	ended.Kernel = ""
	if err := evidence.SyncFolder(r.kept("")); err != nil {
		return err
	}
	if err := r.keep(endedFile, ended); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(r.kept(checkpointFile)), evidence.RemoveAll(r.kept(checkpointBlobs)))
}

// readEnded returns the attempt that was set aside, if it can be trusted.
func (r *run) readEnded() *result.Attempt {
	ended, err := record.ReadJSON[endedAttempt](r.kept(endedFile))
	if ended == nil || err != nil || ended.Kernel != "" && ended.Kernel != lease.Kernel() {
		return nil
	}
	if ended.Starter, err = r.record.Job.Store.Unfold(ended.Starter); err != nil {
		return nil
	}
	return &ended.Attempt
}
