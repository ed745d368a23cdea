package curate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// bandShares are RECLAIM's, in the order of Bands.
var bandShares = []int{10, 7, 8}

// apportion shares n out by largest remainder. A tie goes to the earlier share.
func apportion(n int, shares []int) []int {
	total := 0
	for _, share := range shares {
		total += share
	}
	counts := make([]int, len(shares))
	order := make([]int, len(shares))
	left := n
	for i, share := range shares {
		counts[i] = n * share / total
		order[i] = i
		left -= counts[i]
	}
	slices.SortStableFunc(order, func(a, b int) int { return n*shares[b]%total - n*shares[a]%total })
	for _, i := range order[:left] {
		counts[i]++
	}
	return counts
}

// selectRows takes n of the pool: equally from the tiers, and within each by bandShares. The costliest band is filled first, and
// passes what it lacks down; then the tier's other rows make up its share, and last the other tiers'.
//
// Rows are taken in the order of a hash of the seed and their id. So the pool's order is of no account,
// and rejecting a row lets the next one in without reshuffling the rest.
func selectRows(pool []Row, n int, seed int64) (chosen, rest []Row) {
	rank := map[string]string{}
	for _, r := range pool {
		rank[r.ID] = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d:%s", seed, r.ID)))
	}
	rest = slices.SortedFunc(slices.Values(pool), func(a, b Row) int { return strings.Compare(rank[a.ID], rank[b.ID]) })
	take := func(wanted int, fits func(Row) bool) (lacking int) {
		rest = slices.DeleteFunc(rest, func(r Row) bool {
			if wanted == 0 || !fits(r) {
				return false
			}
			chosen = append(chosen, r)
			wanted--
			return true
		})
		return wanted
	}
	for t, share := range apportion(n, []int{1, 1, 1}) {
		lacking := 0
		for b, quota := range slices.Backward(apportion(share, bandShares)) {
			lacking = take(lacking+quota, func(r Row) bool { return r.Tier == Tiers[t] && r.Band == Bands[b] })
		}
		take(lacking, func(r Row) bool { return r.Tier == Tiers[t] })
	}
	take(n-len(chosen), func(Row) bool { return true })
	slices.SortFunc(chosen, func(a, b Row) int { return strings.Compare(a.ID, b.ID) })
	return chosen, rest
}
