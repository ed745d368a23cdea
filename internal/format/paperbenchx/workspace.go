package paperbenchx

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
)

// A workspace says how a package's verifier prepares the top of the submission's folder for a replay.
type workspace struct {
	removed map[string]bool
	// made are the folders that are then made, empty.
	made []string
}

// generated is what some family of tasks removes before its replay.
var generated = []string{"results", "outputs", "views", "hfss", "work", "logs", "geometry", "config", "report.md", "replay_receipt.json"}

// readWorkspace finds how a package prepares its replay, from the evidence that its leaves name and from its test.sh.
func readWorkspace(dir string, leaves map[string]*conditions) workspace {
	w := workspace{removed: map[string]bool{"results": true, "outputs": true}}
	for _, c := range leaves {
		for _, in := range c.inputs {
			top := topOf(in.path)
			w.removed[top] = w.removed[top] || slices.Contains(generated, top)
			if top == "results" || top == "outputs" {
				w.made = append(w.made, top)
			}
		}
	}
	// Only whole lines whose every word is a known generated name count, so nothing else in the script can be misread.
	preparation := regexp.MustCompile(`(?m)^\s*(rm -rf|mkdir -p|install -d -m \d+)((?: [\w.]+)+)$`)
	script, _ := fields.ReadFile(filepath.Join(dir, "tests/test.sh"))
	for _, line := range preparation.FindAllStringSubmatch(string(script), -1) {
		names := strings.Fields(line[2])
		if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(generated, name) }) {
			continue
		}
		for _, name := range names {
			w.removed[name] = true
		}
		if line[1] != "rm -rf" {
			w.made = append(w.made, names...)
		}
	}
	slices.Sort(w.made)
	w.made = slices.Compact(w.made)
	return w
}

func topOf(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}
