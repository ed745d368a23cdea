package compare

import (
	"fmt"
	"slices"

	"github.com/reprise-eval/reprise/internal/datafile/figure"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// A comparedFigure is the figure of one run, and how it stands to the reference.
type comparedFigure struct {
	*figure.Figure
	answer figure.Answer
	why    string
}

func compareFigure(reference, got *figure.Figure) *comparedFigure {
	answer, why := figure.Compare(reference, got)
	return &comparedFigure{got, answer, why}
}

// diffFigures goes by the replay that is least like the reference. Reruns have the first replay's seed and software, so marks that
// move between them are moved by the code.
func diffFigures(c claim.Claim, replays, reruns []*Regenerated) claim.Diff {
	first, worst := replays[0].figure, replays[0].figure
	for _, got := range replays {
		if worst.answer != figure.Different && got.figure.answer != figure.Same {
			worst = got.figure
		}
	}
	d := claim.Diff{Status: claim.Undecided, Note: worst.why, Runs: len(replays) + len(reruns), Differences: []claim.Change{}}
	moves := func(again *Regenerated) bool { return figure.MarksMove(first.Figure, again.figure.Figure) }
	changes := func(other *Regenerated) bool {
		answer, _ := figure.Compare(first.Figure, other.figure.Figure)
		return answer != figure.Same
	}
	if worst.answer == figure.Different {
		d.Status = claim.Differs
	}
	switch {
	case worst.answer == figure.Same:
		d.Status = claim.Agrees
	case slices.ContainsFunc(reruns, moves):
		d.Status = claim.Noise
		d.Note = "its marks are in other places in each run of the code"
	case slices.ContainsFunc(slices.Concat(replays[1:], reruns), changes):
		d.Note += ", and it changes from run to run"
	case d.Runs > 1:
		d.Note += fmt.Sprintf(", and it was the same in %d runs", d.Runs)
	}
	if c.SignOffDifferences && d.Status != claim.Agrees {
		d.Status = claim.Undecided
	}
	return d
}
