package paperbench

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report/stats"
)

// Seeds is PaperBench's own summary of one agent's runs. Null stands where it has NaN.
type Seeds struct {
	Mean   *float64 `json:"mean_score"`
	StdErr *float64 `json:"std_err"`
	// Complete counts the seeds that have every paper. Only they are averaged.
	Complete int `json:"n_complete_tries"`
	// LeftOut counts the trials that are in no complete seed.
	LeftOut int `json:"left_out"`
}

// SeedMean computes upstream's mean and standard error for the trials of one
// group. Each paper's judged trials fill the seeds in order of attempt. As
// upstream does, it drops a disqualified or ungraded trial instead of counting
// 0, and counts the invalid leaves of an imported run as failed.
func SeedMean(trials []result.Trial) Seeds {
	trials = slices.Clone(trials)
	slices.SortStableFunc(trials, func(a, b result.Trial) int { return cmp.Compare(a.Attempt, b.Attempt) })
	byPaper := map[string][]float64{}
	for _, t := range trials {
		scores := byPaper[t.Task]
		switch {
		case t.Score != nil && result.OrEmpty(t.Verdict) != string(result.Disqualified):
			scores = append(scores, *t.Score)
		case t.Error != nil && t.Error.Kind == InvalidLeaves:
			scores = append(scores, t.ScoreBounds[0])
		}
		byPaper[t.Task] = scores
	}
	complete := len(trials)
	for _, scores := range byPaper {
		complete = min(complete, len(scores))
	}
	means := make([]float64, complete)
	for _, paper := range slices.Sorted(maps.Keys(byPaper)) {
		for seed := range means {
			means[seed] += byPaper[paper][seed] / float64(len(byPaper))
		}
	}
	s := Seeds{Complete: complete, LeftOut: len(trials) - complete*len(byPaper)}
	if complete > 0 {
		s.Mean = new(stats.Round(stats.Mean(means)))
	}
	if complete > 1 {
		s.StdErr = new(stats.Round(stats.StdDev(means) / math.Sqrt(float64(complete))))
	}
	return s
}
