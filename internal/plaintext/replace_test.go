package plaintext_test

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

func TestReplaceAgreesWithStrings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = "ab"[random.IntN(2)]
		}
		return string(text)
	}
	for _, length := range []int{1, 2, 5, 12, 5000, 40_000} {
		old := letters(length)
		text := letters(32<<10-length/2) + old + letters(70_000) + old + old[:length/2]
		got, err := io.ReadAll(plaintext.Replace(strings.NewReader(text), old, "[x]"))
		if err != nil || string(got) != strings.ReplaceAll(text, old, "[x]") {
			t.Errorf("a text of %d bytes was not replaced as strings.ReplaceAll does (%v)", length, err)
		}
	}
}
