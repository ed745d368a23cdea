package curate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The ids of a list that is accepted, one on each line, are the same list.
func FuzzLists(f *testing.F) {
	f.Add("Papers\ntitle;arXiv ID\n\"a; b\";2505.11480v2\nc;\n")
	f.Add("https://arxiv.org/abs/2505.11480 # a note\nhep-th/9901001, 2401.00010")
	f.Add(`{"id": 2505.11480}`)
	f.Add("2505.1148v1")
	file := filepath.Join(f.TempDir(), "list")
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) ([]string, error) {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			ids, _, err := ReadList(file)
			return ids, err
		}
		if ids, err := read(text); err == nil {
			if again, err := read(strings.Join(ids, "\n")); err != nil || !slices.Equal(again, ids) {
				t.Errorf("%q became %q, %v", ids, again, err)
			}
		}
	})
}
