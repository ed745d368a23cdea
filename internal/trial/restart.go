package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// What must outlive a pass that is cut short is in record.KeptFolder, within the trial's work folder.
const (
	journalFile = "journal.json"
	// restartStage labels the note of a restart, which is no part of the agent's conduct or of any stage.
	restartStage = "restart"
	// journalInterval is the most time, and GPU time, that a kill can leave unbooked.
	journalInterval = 15 * time.Second
)

// A journal is what the trace cannot tell of an unfinished trial.
type journal struct {
	// AttemptFrom and GradingFrom are the events at which the current try and the current grading began.
	AttemptFrom int `json:"attempt_from"`
	GradingFrom int `json:"grading_from"`
	// Clocks hold no model calls: the trace has those.
	Clocks accounts `json:"clocks"`
}

// history is what earlier passes left.
type history struct {
	journal journal
	// checkpoint is nil if the agent has none, and ended unless its work is over and waits to be frozen.
	checkpoint *checkpoint
	ended      *result.Attempt
	// resumed is set if the try began in an earlier pass.
	resumed                    bool
	agentReplies, gradeReplies model.Replies
}

func (r *run) kept(name string) string { return r.record.Work(record.KeptFolder, name) }

// recall rebuilds the books, and gathers the replies that need not be paid for again.
func (r *run) recall(earlier result.Trial, killed bool) (err error) {
	h := &r.history
	h.journal = journal{
		AttemptFrom: 1,
		GradingFrom: r.trace.Next(),
		Clocks:      accounts{earlier.Spent, *cmp.Or(earlier.DiscardedSpent, new(budget.Nothing())), earlier.GradingSpent},
	}
	if killed { // only a first pass works without a journal
		h.journal.GradingFrom = 1
	}
	if saved, _ := record.ReadJSON[journal](r.kept(journalFile)); saved != nil {
		h.journal = *saved
	}
	attempt, err := r.recallAttempt()
	if err != nil {
		return err
	}
	agent := h.journal.Clocks.Attempt.Plus(h.journal.Clocks.Discarded).Clocks()
	grading := h.journal.Clocks.Grading.Clocks()
	last := result.StageAttempt
	repliesFrom := h.journal.AttemptFrom
	if h.checkpoint != nil {
		repliesFrom = h.checkpoint.NextEvent
	}
	for e, err := range r.record.Events(1) {
		if err != nil {
			break // verify reports it, and the manifest keeps it
		}
		if e.Stage == restartStage {
			r.summary.Restarts++
		} else {
			last = cmp.Or(e.Stage, last)
		}
		if call, ok := trace.As[trace.ModelCall](e); ok && e.Stage == result.StageAttempt {
			agent = agent.Plus(call.Charge().Spent())
			if h.resumed && e.Seq >= repliesFrom {
				h.agentReplies.Add(e.Seq, call)
			}
		} else if ok {
			grading = grading.Plus(call.Charge().Spent())
			if e.Seq >= h.journal.GradingFrom {
				h.gradeReplies.Add(e.Seq, call)
			}
		}
	}
	r.books.settled = accounts{Attempt: attempt, Discarded: agent.Minus(attempt), Grading: grading}
	// A call that is used again moves to the meter of the work that uses it.
	h.agentReplies.Reused = func(s budget.Spent) { r.books.update(func(a *accounts) { a.Discarded = a.Discarded.Minus(s) }) }
	h.gradeReplies.Reused = func(s budget.Spent) { r.books.update(func(a *accounts) { a.Grading = a.Grading.Minus(s) }) }
	if r.Tally != nil {
		r.Tally.Found(r.record.ID, r.books.read().total())
	}

	fresh := r.trace.Next() == 1
	switch e := earlier.Error; {
	case killed:
		r.noteRestart(fmt.Sprintf("the last process was killed; its last event was in the %s stage", last))
	case e != nil:
		r.noteRestart(fmt.Sprintf("the last pass ended in the %s stage (%s): %s", e.Stage, e.Kind, e.Message))
	}
	if fresh {
		return nil
	}
	return r.saveJournal()
}

func (r *run) noteRestart(why string) {
	r.summary.Restarts++
	r.trace.Stage(restartStage).Record(trace.Note{Topic: "restart", Text: why})
}

// recallAttempt finds how far the attempt got, and returns what that much of it cost.
func (r *run) recallAttempt() (_ budget.Spent, err error) {
	h := &r.history
	r.attempt, err = r.record.Attempt()
	if r.attempt != nil {
		return r.attempt.Spent, nil
	} else if err != nil {
		return budget.Spent{}, err
	}
	if !r.StartOver {
		h.ended = r.readEnded()
		if h.ended != nil {
			return h.ended.Spent, nil
		}
	}
	if r.StartOver || !r.resumable() {
		h.journal.AttemptFrom = r.trace.Next()
		return budget.Nothing(), r.dropCheckpoints()
	}
	if h.checkpoint, err = record.ReadJSON[checkpoint](r.kept(checkpointFile)); err != nil {
		return budget.Spent{}, unusableCheckpoint(err)
	}
	h.resumed = h.journal.AttemptFrom < r.trace.Next()
	if h.checkpoint == nil {
		return budget.Nothing(), nil
	}
	return h.checkpoint.Spent, nil
}

func (r *run) saveJournal() error {
	j, now := r.history.journal, r.books.read()
	j.Clocks = accounts{now.Attempt.Clocks(), now.Discarded.Clocks(), now.Grading.Clocks()}
	return r.keep(journalFile, j)
}

// keep writes one of the files that outlive the pass.
func (r *run) keep(name string, v any) error {
	if err := r.record.Job.Writable(); err != nil {
		return err
	}
	return record.WriteJSON(r.kept(name), v)
}

// keepBooks tells the job of what is spent, and has it on the disk soon after, until stop is called.
func (r *run) keepBooks() (stop func()) {
	report := func() {
		if r.Tally != nil {
			r.Tally.Spent(r.record.ID, r.books.read().total())
		}
	}
	charged, done := make(chan struct{}, 1), make(chan struct{})
	r.books.charged = func() {
		report()
		select {
		case charged <- struct{}{}:
		default:
		}
	}
	var keeping sync.WaitGroup
	keeping.Go(func() {
		for ticks := time.Tick(journalInterval); ; {
			select {
			case <-done:
				return
			case <-charged:
			case <-ticks:
				report()
				_ = r.saveJournal() // a disk that fails shows in the trace
			}
			_ = r.trace.Sync()
		}
	})
	return func() {
		close(done)
		keeping.Wait()
		report()
	}
}

// clearScratch removes all of the work folder that a later pass does not need.
func (r *run) clearScratch() (err error) {
	if err := r.record.Job.Writable(); err != nil {
		return err
	}
	entries, _ := os.ReadDir(r.scratch)
	for _, e := range entries {
		if e.Name() != record.KeptFolder {
			err = errors.Join(err, evidence.RemoveAll(r.record.Work(e.Name())))
		}
	}
	return err
}

// grader returns a model that grades at the meter's expense.
func (r *run) grader(m Model, meter *budget.Meter, recorder trace.Recorder) model.Model {
	return (&model.Ledger{Info: m.Client.Info(), Meter: meter, Trace: recorder, Earlier: &r.history.gradeReplies}).Keep(m.Client)
}

// reserve is the content of the file that keeps room for the end of the trace.
var reserve [512 << 10]byte

// undisturbed returns an error if what a sandbox has just done may show our trouble rather than
// the submission's: the disk is full, or the job is being stopped. Call it before recording that.
func (r *run) undisturbed(ctx context.Context) error {
	if err := r.record.Job.CheckRoom(r.scratch); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(r.StopLag):
	}
	return context.Cause(ctx)
}

// LastProgress returns when a trial last finished something that no later pass will do again.
func LastProgress(rec record.TrialFolder) (latest time.Time) {
	replays, _ := os.ReadDir(rec.Path(path.Dir(record.RunFile(""))))
	names := []string{rec.Path(record.AttemptFile), rec.Work(record.KeptFolder, checkpointFile), rec.Work(record.KeptFolder, endedFile)}
	for _, e := range replays {
		names = append(names, rec.Path(path.Dir(record.RunFile("")), e.Name()))
	}
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	for e, err := range rec.Events(1) {
		if call, ok := trace.As[trace.ModelCall](e); err == nil && ok && call.Request != "" && e.Time.After(latest) {
			latest = e.Time
		}
	}
	return latest
}
