package judge

import (
	"fmt"
	"slices"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// verdict is the lower median of the votes: a pass needs a majority, so a tie
// fails. The leaf is unjudged while the missing votes could change that.
func (p *voterPool) verdict(leaf rubric.Leaf) rubric.Verdict {
	var v rubric.Verdict
	var opinions []opinion
	var scores []float64
	for _, voter := range p.voters {
		vote := rubric.Vote{Model: voter.Info().ID}
		if o, ok := voter.opinions[leaf.Position]; ok {
			opinions = append(opinions, o)
			scores = append(scores, o.Score)
			vote.Score = &o.Score
			vote.Reason = o.Reason
		} else if q, ok := voter.failures[leaf.Position]; ok {
			vote.Reason = "no usable verdict: " + q.rejection
			v.Reason = vote.Reason
			v.Raw = q.raw
		}
		if len(p.voters) > 1 {
			v.Votes = append(v.Votes, vote)
		}
	}
	slices.Sort(scores)
	missing := len(p.voters) - len(scores)
	middle := (len(p.voters) - 1) / 2
	worst := slices.Concat(make([]float64, missing), scores)[middle]
	best := slices.Concat(scores, slices.Repeat([]float64{1}, missing))[middle]
	if worst != best {
		return v
	}
	o := opinions[slices.IndexFunc(opinions, func(o opinion) bool { return o.Score == worst })]
	if tied(scores, missing) {
		o.Reason = "The votes were tied, and a tie takes the lower score. " + o.Reason
	}
	return rubric.Verdict{
		Score:      &o.Score,
		By:         rubric.ByJudge,
		Reason:     o.Reason,
		Citations:  o.Citations,
		Confidence: o.Confidence,
		Votes:      v.Votes,
	}
}

// tied reports whether all votes are in, and the two in the middle differ.
func tied(sorted []float64, missing int) bool {
	n := len(sorted)
	return missing == 0 && n%2 == 0 && sorted[n/2-1] != sorted[n/2]
}

// notes says what the voters were not shown, and how far they agreed.
func (p *voterPool) notes(leaves []rubric.Leaf) (notes []string) {
	var split, ties, unread int
	var splitShare float64
	for _, leaf := range leaves {
		var scores []float64
		failedUnread := false
		for _, v := range p.voters {
			o, ok := v.opinions[leaf.Position]
			if !ok {
				continue
			}
			scores = append(scores, o.Score)
			failedUnread = failedUnread || o.Unread && o.Score == 0
			for _, note := range o.Notes {
				if !slices.Contains(notes, note) {
					notes = append(notes, note)
				}
			}
		}
		slices.Sort(scores)
		if len(scores) > 1 && scores[0] != scores[len(scores)-1] {
			split++
			splitShare += leaf.Share
		}
		if tied(scores, len(p.voters)-len(scores)) {
			ties++
		}
		if failedUnread {
			unread++
		}
	}
	if unread > 0 {
		notes = append(notes, fmt.Sprintf("The judge failed %s without using its tools, though some evidence was not in its prompt.",
			plaintext.Count(unread, "leaf")))
	}
	if len(p.voters) > 1 && len(leaves) > 0 {
		notes = append(notes, fmt.Sprintf("The %d votes split on %d of %s, worth %.1f%% of the score; %d tied, and took the lower score.",
			len(p.voters), split, plaintext.Count(len(leaves), "leaf"), 100*splitShare, ties))
	}
	if p.cacheErr != nil {
		notes = append(notes, fmt.Sprintf("Verdicts could not be cached, so grading again will pay for them again: %v.", p.cacheErr))
	}
	return notes
}
