package probe

import (
	"slices"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func TestWhatProbesAddUpTo(t *testing.T) {
	misses := []claim.Agreement{claim.Misses, claim.Misses}
	for name, test := range map[string]struct {
		agreements              []claim.Agreement
		confirmed, contradicted bool
	}{
		"one exact probe":             {[]claim.Agreement{claim.Exact}, true, false},
		"one miss among six":          {append(slices.Repeat([]claim.Agreement{claim.Follows}, 5), claim.Misses), true, false},
		"two misses":                  {misses, false, true},
		"two misses and five credits": {append(slices.Repeat([]claim.Agreement{claim.Matches}, 5), misses...), false, true},
		"two misses and six credits":  {append(slices.Repeat([]claim.Agreement{claim.Matches}, 6), misses...), false, false},
		"two misses and loose hits":   {append(slices.Repeat([]claim.Agreement{claim.Passes}, 8), misses...), false, true},
	} {
		var sum tally
		for _, agreement := range test.agreements {
			sum.add(&result.Probed{Changed: &result.Changed{}}, agreement)
		}
		if sum.confirmed() != test.confirmed || sum.contradicted() != test.contradicted {
			t.Errorf("%s: confirmed %t, contradicted %t", name, sum.confirmed(), sum.contradicted())
		}
	}
}
