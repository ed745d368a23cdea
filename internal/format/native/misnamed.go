package native

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/task"
)

// optional lists the files that a task may do without, each with other names that people give it.
var optional = map[string][]string{
	"instruction.md":                 {"instructions.md", "instruction.txt"},
	"environment":                    {"environments"},
	"environment/environment.yml":    {"environment.yaml"},
	"environment/requirements.txt":   {"requirement.txt"},
	"environment/Dockerfile":         {"containerfile"},
	"environment/inputs":             {"input"},
	"environment/paper":              {"papers"},
	"environment/starter_submission": {"starter-submission"},
	"solution":                       {"solutions"},
	"tests":                          {"test"},
	"tests/probes":                   {"probe"},
	"tests/rubric.json":              {"rubrics.json"},
	"tests/rubric.yaml":              {"rubrics.yaml"},
	"tests/rubric.yml":               {"rubrics.yml"},
}

// warnOfMisnamed warns of files that are ignored because their name or place is slightly wrong.
func warnOfMisnamed(t *task.Task) {
	for _, folder := range []string{".", "environment", "tests"} {
		entries, _ := os.ReadDir(filepath.Join(t.Path, folder))
		for _, entry := range entries {
			found, name := path.Join(folder, entry.Name()), strings.ToLower(entry.Name())
			for wanted, others := range optional {
				base := strings.ToLower(path.Base(wanted))
				misspelt := path.Dir(wanted) == folder && (name == base || name == base+".txt" || slices.Contains(others, name))
				misplaced := folder == "." && name == base && (base == "probes" || strings.HasPrefix(base, "rubric."))
				if !misspelt && !misplaced {
					continue
				}
				if _, err := os.Lstat(filepath.Join(t.Path, wanted)); err != nil {
					t.Warnf("%s is not used; if it is meant to be, name it %s", found, wanted)
				}
			}
		}
	}
}
