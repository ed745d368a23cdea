package format

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise-eval/reprise/internal/format/paperbench"
	"github.com/reprise-eval/reprise/internal/task"
)

// Submissions maps tasks to their finished submissions, if dir is laid out that
// way for their benchmark. It returns nil if dir is itself one submission.
func Submissions(dir string, tasks []*task.Task) (map[string][]string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || tasks[0].Format != paperbench.Format {
		return nil, nil
	}
	if len(tasks) == 1 {
		// One paper's own submission may well have a package named after the paper.
		entries, _ := os.ReadDir(dir)
		tries, _ := os.ReadDir(filepath.Join(dir, tasks[0].Name))
		_, noScript := os.Stat(filepath.Join(dir, "reproduce.sh"))
		if noScript == nil || len(tries) == 0 || slices.ContainsFunc(slices.Concat(entries, tries), isSource) {
			return nil, nil
		}
	}
	return paperbench.DirectSubmissions(dir, tasks)
}

func isSource(e os.DirEntry) bool { return filepath.Ext(e.Name()) == ".py" }
