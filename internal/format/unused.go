package format

import (
	"slices"

	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/task"
)

// Unused names the flags that were given and that the format of none of the tasks reads.
func (o Options) Unused(tasks []*task.Task) (flags []string) {
	isRow := func(t *task.Task) bool { return t.Format == reclaim.Format }
	worksInPlace := func(t *task.Task) bool { return t.InPlace != nil }
	for _, flag := range []struct {
		name    string
		given   bool
		applies func(*task.Task) bool
	}{
		{"--papers", o.Papers != "", isRow},
		{"--overrides", o.Overrides != "", isRow},
		{"--replay", o.Replay, func(t *task.Task) bool { return isRow(t) || t.Replay != nil && t.Rules != nil }},
		{"--keep-processes", o.Keep != "", worksInPlace},
	} {
		if flag.given && !slices.ContainsFunc(tasks, flag.applies) {
			flags = append(flags, flag.name)
		}
	}
	return flags
}
