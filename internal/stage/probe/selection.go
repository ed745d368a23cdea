package probe

import (
	"cmp"
	"slices"

	"github.com/reprise-eval/reprise/internal/record/result"
)

const (
	// uselessInARow is how many of a recipe's probes may tell nothing about a part before the next recipe is tried for it.
	// Twice as many may for a part that is in doubt.
	uselessInARow = 2
	// poolSize is how many candidates the best probe is chosen from. There are more if that leaves a part with none.
	poolSize = 6
	// ampleSteps is the move at which a wrong method seldom gives the right count by luck.
	ampleSteps = 20
	// lastResort is the worth of a probe on which a result saturates. It finds a constant, but hardly a wrong method.
	lastResort = 0.1
)

// A selection looks among some recipes for the probe that tells about the most claims. The reference is measured on several
// candidates so that the submission, whose replays no other trial can share, needs only the best.
type selection struct {
	// supplies are in the order of preference.
	supplies []*supply
	// pool holds the candidates that have not been used, the best first.
	pool []candidate
}

// A supply is a recipe, and how its probes have done.
type supply struct {
	recipe
	made int
	// useless counts for each part the probes that told nothing about it, since the last that was used and did.
	useless map[part]int
}

// A candidate is the nth probe of a recipe, once the reference has been measured on it.
type candidate struct {
	changedData
	from *supply
	n    int
}

func newSelection(recipes []recipe) *selection {
	s := &selection{}
	for _, r := range recipes {
		s.supplies = append(s.supplies, &supply{recipe: r, useless: map[part]int{}})
	}
	return s
}

// rank drops the candidates that tell about none of the parts, and sorts the rest.
func (s *selection) rank(parts []part) {
	worth := map[string]float64{}
	for _, k := range s.pool {
		for _, p := range parts {
			worth[k.Seed] += k.worthTo(p)
		}
	}
	s.pool = slices.DeleteFunc(s.pool, func(k candidate) bool { return worth[k.Seed] == 0 })
	slices.SortStableFunc(s.pool, func(a, b candidate) int { return cmp.Compare(worth[b.Seed], worth[a.Seed]) })
}

// promising returns a supply that may still give a better candidate than the pool has, or nil.
func (s *selection) promising(parts []part) *supply {
	wanting := slices.DeleteFunc(slices.Clone(parts), func(p part) bool {
		if len(s.pool) >= poolSize {
			return slices.ContainsFunc(s.pool, func(k candidate) bool { return k.worthTo(p) > lastResort })
		}
		return len(s.pool) > 0 && s.pool[0].worthTo(p) == 1
	})
	for _, from := range s.supplies {
		if slices.ContainsFunc(wanting, func(p part) bool { return from.useless[p] < p.patience() }) {
			return from
		}
	}
	return nil
}

func (p part) patience() int {
	if p.tally().doubt > 0 {
		return 2 * uselessInARow
	}
	return uselessInARow
}

// dropFirst gives up the first supply, with its candidates.
func (s *selection) dropFirst() {
	s.pool = slices.DeleteFunc(s.pool, func(k candidate) bool { return k.from == s.supplies[0] })
	s.supplies = s.supplies[1:]
}

func (s *selection) add(k candidate, parts []part) {
	for _, p := range parts {
		if k.worthTo(p) <= lastResort {
			k.from.useless[p]++
		}
	}
	s.pool = append(s.pool, k)
}

// take removes the best candidate from the pool.
func (s *selection) take() candidate {
	best := s.pool[0]
	s.pool = s.pool[1:]
	return best
}

// in returns a claim's record of the candidate.
func (k candidate) in(c *result.GradedClaim) *result.Probed {
	i := slices.IndexFunc(c.Probing.Probes, func(p result.Probed) bool { return p.Changed != nil && p.Changed.Seed == k.Seed })
	return &c.Probing.Probes[i]
}

// worthTo is 0 unless the candidate tells about a part, should the reference prove stable on it, and at most 1.
// It is less if a count moves by few steps. It is halved if the part has only moved the same way before,
// since a result that is clamped to its target follows in one direction.
func (k candidate) worthTo(p part) float64 {
	if k.Count == 0 {
		return 0
	}
	atBest := *k.in(p.GradedClaim)
	atBest.Twin = atBest.Reference
	if !p.toldBy(&atBest) {
		return 0
	}
	x, _ := p.comparison(&atBest)
	if p.Claim.Saturates(x) {
		return lastResort
	}
	worth := 0.6 + 0.4*min(p.Claim.Steps(x)/ampleSteps, 1)
	if followed := p.tally().followed; len(followed) == 1 && p.rises(followed[0]) == p.rises(&atBest) {
		return worth / 2
	}
	return worth
}

// noteUse counts for or against the candidate's recipe what it turned out to tell, once the reference has been measured twice.
func (k candidate) noteUse(parts []part) {
	for _, p := range parts {
		switch {
		case k.worthTo(p) <= lastResort: // It has been counted.
		case p.toldBy(k.in(p.GradedClaim)):
			k.from.useless[p] = 0
		default:
			k.from.useless[p]++
		}
	}
}
