package probe

import (
	"bytes"
	"math"
	"slices"
	"testing"
)

// Literals are finite and do not overlap, so that rewriting each as itself changes nothing.
func FuzzLiterals(f *testing.F) {
	f.Add([]byte(`x = 1_000 + .5e-3f; v1.2.3 $1 printf '1\n2\n' 2.59x 1e999`))
	f.Fuzz(func(t *testing.T, text []byte) {
		found, end := slices.Collect(literals(text)), 0
		for _, l := range found {
			if l.start < end || l.end <= l.start || l.value < 0 || math.IsInf(l.value, 0) || math.IsNaN(l.value) {
				t.Fatalf("got %+v after %d", l, end)
			}
			end = l.end
		}
		if got := rewrite(text, found, func(l literal) string { return string(text[l.start:l.end]) }); !bytes.Equal(got, text) {
			t.Errorf("got %q", got)
		}
	})
}
