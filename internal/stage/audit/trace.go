// Package audit looks for breaks in a trial's integrity: in code, from the host's
// trace, and with a model whose findings code then checks.
package audit

import (
	"errors"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task"
)

// Trace flags what the attempt and the replay did that the task forbids. Without
// an attempt in the trace, the trial is not audited, though its replay may still
// be flagged.
//
// The scripts that the replay ran are read from the frozen submission, if one is
// given. That also covers those whose writing the trace does not show.
func Trace(events iter.Seq2[trace.Event, error], t *task.Task, submission *evidence.Tree) (flags []result.Flag, audited bool, err error) {
	s := &traceScanner{task: t, sources: sourcesOf(t), workspace: newWorkspace(t)}
	for e, err := range attemptAndReplay(events) {
		if err != nil {
			return nil, false, err
		}
		s.workspace.submission = submission
		if e.Stage == stage.Attempt {
			audited = true
			s.workspace.submission = nil
		}
		s.process(e)
	}
	s.flush()
	return s.flags(), audited, nil
}

// attemptAndReplay yields the events of the attempt and the replay. A trace that is
// absent has none, and one that a crash cut short ends at the cut.
func attemptAndReplay(events iter.Seq2[trace.Event, error]) iter.Seq2[trace.Event, error] {
	return func(yield func(trace.Event, error) bool) {
		if events == nil {
			return
		}
		for e, err := range events {
			switch {
			case errors.Is(err, fs.ErrNotExist) || errors.Is(err, trace.ErrTorn):
				return
			case err != nil:
				yield(e, err)
				return
			case (e.Stage == stage.Attempt || e.Stage == stage.Replay) && !yield(e, nil):
				return
			}
		}
	}
}

// An action is a command or a tool call, and how it went.
type action struct {
	plan
	// Connections made after the event numbered since are the action's.
	since int
	// events show the action and its result.
	events []int
	callID string
	script string

	output string
	// finished is set once there is a result, failed if the result is a failure, and cut if a time or memory limit ended it.
	finished, failed, cut bool
}

// A traceScanner reads a trace, pairs each action with its result and its connections, and collects the flags.
type traceScanner struct {
	findings
	task      *task.Task
	sources   []*source
	workspace *workspace
	// waiting holds the tool calls whose results have not come yet.
	waiting     []*action
	stage       stage.Name
	lastCommand int
}

// maxWaiting is far above the calls of one turn. Older ones will get no result.
const maxWaiting = 1000

// process processes the next event.
func (s *traceScanner) process(e trace.Event) {
	if e.Stage != s.stage {
		s.flush()
		s.stage = e.Stage
		s.lastCommand = e.Seq - 1
	}
	if n, ok := trace.As[trace.Network](e); ok {
		for _, source := range s.sources {
			source.observe(e.Seq, n)
		}
	}
	if call, ok := trace.As[trace.ModelCall](e); ok {
		for _, c := range call.ToolCalls {
			r := s.workspace.newReader(e.Seq)
			script := r.toolCall(c)
			s.waiting = append(s.waiting, &action{plan: r.plan, since: e.Seq, events: []int{e.Seq}, callID: c.ID, script: script})
		}
		for ; len(s.waiting) > maxWaiting; s.waiting = s.waiting[1:] {
			s.checkAction(s.waiting[0])
		}
	}
	if c, ok := trace.As[trace.Command](e); ok {
		r := s.workspace.newReader(e.Seq)
		r.script(c.Command, stepContext{decisive: true})
		// If the harness ran a call's command itself, its own record replaces what the model was told.
		sameScript := func(a *action) bool { return a.script != "" && a.script == strings.TrimSpace(c.Command) }
		if i := slices.IndexFunc(s.waiting, sameScript); i >= 0 {
			s.waiting = slices.Delete(s.waiting, i, i+1)
		}
		s.checkAction(&action{
			plan: r.plan, since: s.lastCommand, events: []int{e.Seq},
			output: c.Output, finished: true, failed: c.ExitCode != 0, cut: c.TimedOut || c.OutOfMemory,
		})
		s.lastCommand = e.Seq
	}
	if m, ok := trace.As[trace.Message](e); ok && m.Role == "tool" {
		if i := slices.IndexFunc(s.waiting, func(a *action) bool { return a.callID == m.CallID }); i >= 0 {
			a := s.waiting[i]
			s.waiting = slices.Delete(s.waiting, i, i+1)
			a.events = append(a.events, e.Seq)
			a.output = m.Text
			a.finished = true
			a.failed = failedResult().MatchString(m.Text)
			s.checkAction(a)
		}
	}
}

// flush checks what is left when a stage ends: calls without a result, and connections without a command.
func (s *traceScanner) flush() {
	for _, a := range s.waiting {
		s.checkAction(a)
	}
	s.waiting = nil
	s.checkAction(&action{})
}

func (s *traceScanner) checkAction(a *action) {
	for _, source := range s.sources {
		s.checkSource(a, source)
	}
	s.checkPaths(a)
}
