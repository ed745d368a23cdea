// Package judgeeval measures a judge against submissions whose leaves have known
// verdicts: PaperBench's JudgeEval, or faults planted in the classics.
package judgeeval

import (
	"cmp"
	"context"

	"github.com/reprise-eval/reprise/internal/format/paperbench"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// An Example is a submission, and the true verdicts on its task's rubric.
type Example struct {
	Name string
	Task *task.Task
	// Labels are by position.
	Labels map[string]rubric.Verdict
	// Problem says why the example cannot be judged, and is empty if it can.
	Problem string

	// freeze stores the evidence that exists without running anything.
	freeze func(context.Context, *evidence.Store) (judge.Case, error)
	// confirm, if set, asks for a replay, and checks the labels against it.
	confirm func(context.Context, *evidence.Store, result.Run) error
}

// NeedsReplay reports whether judging the example takes a sandbox.
func (e Example) NeedsReplay() bool { return e.confirm != nil }

// CodeDev returns the example with only its Code Development leaves, and nothing run.
func (e Example) CodeDev() Example {
	var labels []rubric.Verdict
	for _, leaf := range e.Task.Rubric.Leaves() {
		if leaf.Category == rubric.CodeDevelopment {
			labels = append(labels, e.Labels[leaf.Position])
		}
	}
	if len(labels) == 0 {
		e.Problem = "it has no Code Development leaf"
		e.Labels = nil
		return e
	}
	pruned := *e.Task
	pruned.Rubric = paperbench.CodeDev(pruned.Rubric)
	pruned.Replay = nil
	e.Task = &pruned
	e.Labels = map[string]rubric.Verdict{}
	e.confirm = nil
	for i, leaf := range pruned.Rubric.Leaves() {
		e.Labels[leaf.Position] = labels[i]
	}
	return e
}

// storedCase returns the case as it stands before any replay of ours.
func (e Example) storedCase(ctx context.Context, store *evidence.Store) (judge.Case, error) {
	c, err := e.freeze(ctx, store)
	c.Task = e.Task
	c.Store = cmp.Or(c.Store, store)
	if e.Task.Replay == nil {
		c.Runs = nil
	}
	return c, err
}
