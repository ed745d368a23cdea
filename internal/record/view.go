package record

import (
	"fmt"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// MainRuns names the replays that the current grade rests on. There is always a first name, whether or not it was run.
func (t TrialFolder) MainRuns() []string {
	if summary, err := t.Summary(); err == nil {
		if g, _ := t.Grade(summary.GradeID); g != nil && len(g.Runs) > 0 {
			return g.Runs
		}
	}
	return []string{"1"}
}

// Files returns a trial's frozen files as one tree: submission/, the named replay's regenerated/ and logs/,
// and the logs of the task's own verifier of step N in logs/verifier-N/. What was pruned is Omitted.
func (t TrialFolder) Files(runName string) (evidence.Tree, error) {
	tree := evidence.Tree{Store: t.Job.Store}
	attempt, err := t.Attempt()
	if err != nil {
		return tree, err
	}
	if attempt != nil {
		tree.Snapshot = attempt.Submission.Under("submission")
	}
	verification, err := t.Verification()
	if err != nil {
		return tree, err
	}
	if verification != nil {
		for i, step := range verification.Steps {
			if len(step.Logs) > 0 {
				tree.Snapshot = tree.Snapshot.With(step.Logs.Under(fmt.Sprint("logs/verifier-", i+1)))
			}
		}
	}
	run, err := t.Run(runName)
	if err != nil {
		return tree, err
	} else if run != nil {
		tree.Snapshot = tree.Snapshot.With(run.Evidence.Under("regenerated")).With(run.Logs.Under("logs"))
	}
	tree.Snapshot, err = t.Remaining(tree.Snapshot)
	return tree, err
}
