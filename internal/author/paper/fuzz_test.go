package paper

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

// A paper's text is valid and no longer than its files, and a passage that is returned stands in it.
func FuzzPapers(f *testing.F) {
	f.Add("We reach 91.3\\% on the test set % or 99\n\\input{b}\\input b \\iffalse 1 \\fi",
		"an ef- fect of $-1{,}200 \\times 10^{3}$ \\include{a}", "reach 91.3% on the test set", 91.3)
	f.Add("The ﬁt has a slope of −0.5, é-é", "", "fit has a slope of -0.5", -0.5)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, a, b, quote string, value float64) {
		if os.WriteFile(filepath.Join(dir, "a.tex"), []byte(a), 0o600) != nil ||
			os.WriteFile(filepath.Join(dir, "b.tex"), []byte(b), 0o600) != nil {
			t.Fatal("cannot write the paper")
		}
		p, err := Open(t.Context(), filepath.Join(dir, "a.tex"))
		if err != nil {
			return
		}
		if !utf8.ValidString(p.Text) || len(p.Text) > 3*(len(a)+len(b)) {
			t.Errorf("the text is %q", p.Text)
		}
		for _, quote := range []string{quote, p.Text} {
			if passage, err := p.Support(quote, atLeast(value)); err == nil && !strings.Contains(p.plain, passage) {
				t.Errorf("%q is not in the paper", passage)
			}
		}
		if id := ArxivID(quote); id != "" && (ArxivID(id) != id || !filepath.IsLocal(id)) {
			t.Errorf("the id is %q", id)
		}
	})
}
