package reproduce

import (
	"context"
	"slices"

	"github.com/reprise-eval/reprise/internal/author/scaffold"
	"github.com/reprise-eval/reprise/internal/author/workflow"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task"
)

// MaxOtherWays bounds the workflows that are tried after the first.
const MaxOtherWays = 3

// tryOtherWays goes on to the repository's other hints, if the first workflow has shown nothing either way. It returns the first attempt
// that regenerates a result which can be checked, or else last. The other steps are guesses, so they count only where they agree.
func (d *deriver) tryOtherWays(ctx context.Context, first workflow.Workflow, last attempt) (attempt, error) {
	_, doubt, _ := d.weigh(last, d.withdrawDoubtful(ctx, last, d.findResults(ctx, last)))
	if doubt == "" || d.Command != "" || d.Model != nil {
		return last, nil
	}
	tried, ways := slices.Concat(first.Programs(), last.setup.Workflow.Programs()), 0
	for w := range workflow.Candidates(d.repo) {
		isNew := func(program string) bool { return !slices.Contains(tried, program) && !last.setup.WasLeftOut(program) }
		if !slices.ContainsFunc(w.Programs(), isNew) || len(w.Steps) > workflow.MaxGuessedSteps {
			continue
		}
		ways++
		if ways > MaxOtherWays || d.runs >= MaxSearchRuns {
			break
		}
		tried = append(tried, w.Programs()...)
		for i := range w.Steps {
			w.Steps[i].Basis = workflow.Guessed
		}
		d.sayf("trying another way to run it")
		d.discardSoftwareBut(last)
		setup := d.prepare(scaffold.Equip(d.repo, w))
		setup.Caveat = "the steps from " + first.Origin + " were set aside"
		setup.Deviations = append(setup.Deviations, task.Deviation{
			Change: plaintext.Line("The steps from "+first.Origin+" were set aside, since "+doubt, 1000),
			Mend:   "Say which commands make the committed results.",
		})
		next, err := d.getItToRun(ctx, setup, d.extraSeconds(last))
		if err != nil {
			return last, err
		}
		if next.succeeded() && d.checkable(ctx, next, d.findResults(ctx, next)) > 0 {
			next.limit = 0
			return next, nil
		}
		d.sayf("that did not help")
	}
	return last, nil
}
