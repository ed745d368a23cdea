package result

import (
	"fmt"

	"github.com/reprise-eval/reprise/internal/report/stats"
)

// PassAtK is the chance, averaged over tasks, that some or all of K attempts reproduce.
type PassAtK struct {
	K   int      `json:"k"`
	Any *float64 `json:"pass_at_k"`
	All *float64 `json:"all_of_k"`
	// Reason says why they are undefined.
	Reason string `json:"reason,omitempty"`
}

// PassAt returns the unbiased estimate of pass@k. Each task must have at least k scored attempts.
func (g *Group) PassAt(k int) PassAtK {
	var some, all []float64
	short := 0
	for _, t := range tallies(g.Trials) {
		if t.scored < k {
			short++
			continue
		}
		some = append(some, 1-stats.AllOf(t.scored, t.scored-t.reproduced, k))
		all = append(all, stats.AllOf(t.scored, t.reproduced, k))
	}
	if short > 0 {
		return PassAtK{K: k, Reason: fmt.Sprintf("%d of %d tasks have fewer than %d scored attempts", short, g.TasksPlanned, k)}
	}
	return PassAtK{K: k, Any: new(stats.Round(stats.Mean(some))), All: new(stats.Round(stats.Mean(all)))}
}
