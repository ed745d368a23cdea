package verifier

import (
	"math"
	"testing"
)

// A reward that is accepted is finite.
func FuzzRewards(f *testing.F) {
	f.Add([]byte("\uFEFF1e-1\r\n"))
	f.Add([]byte(`{"reward": "0.5", "a": true, "b": NaN}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, name := range []string{rewardJSON, rewardText} {
			rewards, _ := parseRewards(name, data)
			for _, x := range rewards {
				if math.IsNaN(x) || math.IsInf(x, 0) {
					t.Errorf("%s gave %v", name, rewards)
				}
			}
		}
	})
}
