package job

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/job/slurm"
	"github.com/reprise-eval/reprise/internal/record"
)

func TestArraysHoldEachTrialOnceWithinTheirBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		work, needs := make([]Work, 1+random.IntN(300)), map[string]slurm.Needs{}
		for i := range work {
			work[i].Plan = record.Plan{ID: fmt.Sprint(i)}
			needs[fmt.Sprint(i)] = slurm.Needs{GPUs: random.IntN(2), Time: time.Duration(1+random.IntN(150)) * time.Minute}
		}
		s := Submission{Chunk: 1 + random.IntN(5), AtOnce: random.IntN(40), Needs: func(w Work) slurm.Needs { return needs[w.Plan.ID] }}
		most := 1 + random.IntN(50)
		atOnce := 0
		seen := map[string]bool{}
		arrays := planArrays(work, s, most)
		for _, a := range arrays {
			atOnce += a.atOnce
			if len(a.chunks) > most || (a.atOnce > 0) != (s.AtOnce > 0) {
				t.Fatalf("an array of %d, %d at once", len(a.chunks), a.atOnce)
			}
			for _, chunk := range a.chunks {
				var total time.Duration
				for _, id := range chunk {
					total += needs[id].Time
					if seen[id] || needs[id].GPUs != a.needs.GPUs || total > a.needs.Time || len(chunk) > s.Chunk {
						t.Fatalf("%s does not fit %+v", id, a)
					}
					seen[id] = true
				}
			}
		}
		if len(seen) != len(work) || s.AtOnce > 0 && atOnce != max(s.AtOnce, len(arrays)) {
			t.Fatalf("%d of %d trials, %d at once for %d", len(seen), len(work), atOnce, s.AtOnce)
		}
	}
}
