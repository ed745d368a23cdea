package figure

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var charts = flag.String("charts", "", "a `pattern` for folders that a script in testdata has filled, from one seed, each in another look")

// TestRealCharts compares each chart of the first folder with its variants in every folder, and logs how often each answer was given.
func TestRealCharts(t *testing.T) {
	folders, _ := filepath.Glob(*charts)
	if len(folders) == 0 {
		t.Skip("-charts names no folders")
	}
	open := func(name string) *Figure {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return read(t, string(content))
	}
	originals, _ := filepath.Glob(filepath.Join(folders[0], "*.none.*"))
	for _, folder := range folders {
		var unchanged, restyled, changed [Different + 1]int
		for _, original := range originals {
			chart, _, _ := strings.Cut(filepath.Base(original), ".")
			variants, _ := filepath.Glob(filepath.Join(folder, chart+".*"))
			committed, redrawn := open(original), open(filepath.Join(folder, filepath.Base(original)))
			for _, name := range variants {
				got, counts, wrong := open(name), &changed, Same
				switch variant := strings.Split(filepath.Base(name), ".")[1]; {
				case variant == "none":
					counts, wrong = &unchanged, Different
				case bytes.Equal(got.source, redrawn.source): // A style for markers does nothing to bars.
					continue
				case strings.HasPrefix(variant, "style"):
					counts, wrong = &restyled, Different
				}
				answer, why := Compare(committed, got)
				counts[answer]++
				if answer == wrong {
					t.Errorf("%s: %s", name, why)
				}
			}
		}
		t.Logf("%s [unclear same different]: unchanged %v, restyled %v, changed %v", filepath.Base(folder), unchanged, restyled, changed)
	}
}
