package judge

import (
	"cmp"
	"slices"

	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// pack groups questions, given in the rubric's order, into batches of at most size leaves and room tokens. Leaves of
// similar weight go together, so that a spending cap leaves only light ones unjudged. Among those, leaves with common
// ancestors go together.
func pack(questions []question, size, room int) (batches [][]question) {
	for _, tier := range tiers(questions, size) {
		for len(tier) > 0 {
			n := 1
			for n < min(size, len(tier)) && tokens(outline(tier[:n+1])) <= room {
				n++
			}
			if n < len(tier) {
				n = splitPoint(tier, n)
			}
			batches = append(batches, tier[:n])
			tier = tier[n:]
		}
	}
	return batches
}

// tiers sorts questions into groups of similar weight, heaviest first. Each group keeps the rubric's order.
func tiers(questions []question, size int) (tiers [][]question) {
	const spread = 4
	order := make([]int, len(questions))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return rubric.HeaviestFirst(questions[a].Leaf, questions[b].Leaf) })
	for len(order) > 0 {
		n := min(size, len(order))
		for n < len(order) && questions[order[n]].Share*spread >= questions[order[0]].Share {
			n++
		}
		var tier []question
		for _, i := range slices.Sorted(slices.Values(order[:n])) {
			tier = append(tier, questions[i])
		}
		tiers = append(tiers, tier)
		order = order[n:]
	}
	return tiers
}

// splitPoint returns the index, at or a little before most, at which the leaves on either side share the fewest ancestors.
func splitPoint(tier []question, most int) int {
	relatedness := func(at int) int { return sharedDepth(tier[at-1].Ancestors, tier[at].Ancestors) }
	best := most
	for at := most - 1; at > most*3/4; at-- {
		if relatedness(at) < relatedness(best) {
			best = at
		}
	}
	return best
}

func heaviestBatchFirst(a, b []question) int { return cmp.Compare(share(b), share(a)) }

// share returns the part of the whole score that a batch is worth.
func share(batch []question) (sum float64) {
	for _, q := range batch {
		sum += q.Share
	}
	return sum
}
