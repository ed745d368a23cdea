package judge

import (
	"cmp"
	"slices"

	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// pack groups questions, given in the rubric's order, into batches of at most
// size leaves and room tokens. Leaves of like weight go together, so that a
// spending cap leaves only light ones, and among those, near relatives do.
func pack(questions []question, size, room int) (batches [][]question) {
	for _, tier := range tiers(questions, size) {
		for len(tier) > 0 {
			n := 1
			for n < min(size, len(tier)) && tokens(outline(tier[:n+1])) <= room {
				n++
			}
			if n < len(tier) {
				n = seam(tier, n)
			}
			batches, tier = append(batches, tier[:n]), tier[n:]
		}
	}
	return batches
}

// tiers splits questions where their weight falls off, keeping their order within a tier.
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
		tiers, order = append(tiers, tier), order[n:]
	}
	return tiers
}

// seam finds where, at or a little before most, neighbours are least related.
func seam(tier []question, most int) int {
	kinship := func(at int) int { return sharedDepth(tier[at-1].Ancestors, tier[at].Ancestors) }
	best := most
	for at := most - 1; at > most*3/4; at-- {
		if kinship(at) < kinship(best) {
			best = at
		}
	}
	return best
}

func heaviestBatchFirst(a, b []question) int { return cmp.Compare(share(b), share(a)) }

func share(batch []question) (sum float64) {
	for _, q := range batch {
		sum += q.Share
	}
	return sum
}
