package format

import (
	"encoding/json"

	"github.com/reprise-eval/reprise/internal/format/native"
	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/task"
)

// WrittenFields returns each task's fields as its source file has them, in the order of tasks.
// They are nil for a task that is a folder of files, and not one record.
func WrittenFields(tasks []*task.Task) ([]map[string]any, error) {
	written := make([]map[string]any, len(tasks))
	linesOf := map[string]map[string][]byte{}
	for i, t := range tasks {
		if t.Format != reclaim.Format {
			continue
		}
		if linesOf[t.Path] == nil {
			lines, err := reclaim.Lines(t.Path)
			if err != nil {
				return nil, err
			}
			linesOf[t.Path] = lines
		}
		if err := json.Unmarshal(linesOf[t.Path][t.Name], &written[i]); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// DraftWarnings returns those of a task's warnings that say that a model drafted it, and that no person has accepted the draft.
func DraftWarnings(t *task.Task) []string {
	if t.Format == reclaim.Format {
		return reclaim.DraftWarnings(t)
	}
	return native.DraftWarnings(t)
}
