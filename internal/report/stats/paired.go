package stats

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// Alpha is the level of every test and interval.
const Alpha = 0.05

// A Difference compares two agents on the same tasks.
type Difference struct {
	Mean float64 `json:"mean"`
	// CI is Student's, within -1 to 1.
	CI Interval `json:"ci"`
	// P is from a two-sided sign-flip test.
	P float64 `json:"p"`
	// TasksNeeded is how many tasks like these would show such a difference four times in five. It is nil for none.
	TasksNeeded *int `json:"tasks_needed"`
}

// Tie reports whether chance could explain the difference.
func (d Difference) Tie() bool { return d.P >= Alpha || d.CI[0] <= 0 && d.CI[1] >= 0 }

// Paired sums up at least one difference between scores, one for each task.
func Paired(differences []float64) Difference {
	n := float64(len(differences))
	mean := Mean(differences)
	spread := 0.0
	d := Difference{Mean: Round(mean), P: signFlip(differences)}
	if Round(slices.Max(differences)-slices.Min(differences)) > 0 {
		spread = StdDev(differences)
		half := criticalT(n-1) * spread / math.Sqrt(n)
		d.CI = Interval{Round(max(mean-half, -1)), Round(min(mean+half, 1))}
	} else {
		// Student's interval would have no width. Yet this share of all tasks could differ in any way, and none be drawn.
		unseen := 1 - math.Pow(Alpha, 1/n)
		d.CI = Interval{Round(mean - unseen*(1+mean)), Round(mean + unseen*(1-mean))}
	}
	if d.Mean != 0 {
		const z80, fewest = 0.8416212335729143, 6 // with five tasks, no sign-flip test reaches 0.05
		root := (z95 + z80) * spread / mean
		d.TasksNeeded = new(max(int(min(math.Ceil(root*root+z95*z95/2), 1e9)), fewest))
	}
	return d
}

// criticalT is the value that Student's t exceeds, in either direction, with probability Alpha.
func criticalT(freedom float64) float64 {
	return math.Sqrt(freedom/mathext.InvRegIncBeta(freedom/2, 0.5, Alpha) - freedom)
}

// signFlip returns the p-value of a two-sided sign-flip test. It is exact for up to 20 differences other than 0, and
// uses seeded random draws for more.
func signFlip(differences []float64) float64 {
	moved := slices.DeleteFunc(slices.Clone(differences), func(d float64) bool { return Round(d) == 0 })
	observed := math.Abs(Mean(differences) * float64(len(differences)))
	exact := len(moved) <= 20
	draws := 100_000
	extreme := 0
	random := rand.New(rand.NewPCG(1, 1))
	if exact {
		draws = 1 << len(moved)
	}
	for draw := range draws {
		signs := uint64(draw)
		sum := 0.0
		for i, d := range moved {
			// The first draw is always the data as it is.
			if !exact && draw > 0 && i%64 == 0 {
				signs = random.Uint64()
			}
			sum += d * (1 - 2*float64(signs>>(i%64)&1))
		}
		if math.Abs(sum) >= observed-1e-9 {
			extreme++
		}
	}
	return float64(extreme) / float64(draws)
}

// AllOf is the chance that k attempts, drawn without replacement from n, are all among c. It needs k <= n.
func AllOf(n, c, k int) float64 {
	chance := 1.0
	for i := range k {
		chance *= float64(max(c-i, 0)) / float64(n-i)
	}
	return chance
}
