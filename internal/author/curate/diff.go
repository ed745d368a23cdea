package curate

import (
	"maps"
	"slices"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/task"
)

// A Difference is what changed from one edition to another.
type Difference struct {
	Added     []string `json:"added"`
	Removed   []string `json:"removed"`
	Changed   []Change `json:"changed"`
	Unchanged int      `json:"unchanged"`
}

// A Change is one field of a task that both editions have. A field that one lacks is null there.
type Change struct {
	Task  string `json:"task"`
	Field string `json:"field"`
	Old   any    `json:"old"`
	New   any    `json:"new"`
}

// Diff compares two sets of tasks by digest, and tasks that are records also field by field.
func Diff(old, new []*task.Task) (Difference, error) {
	d := Difference{Added: []string{}, Removed: []string{}, Changed: []Change{}}
	before, err := describe(old)
	if err != nil {
		return d, err
	}
	after, err := describe(new)
	if err != nil {
		return d, err
	}
	for _, name := range keysOfBoth(before, after) {
		a, b := before[name], after[name]
		changes := len(d.Changed)
		switch {
		case a == nil:
			d.Added = append(d.Added, name)
		case b == nil:
			d.Removed = append(d.Removed, name)
		default:
			for _, field := range keysOfBoth(a, b) {
				if compactJSON(a[field]) != compactJSON(b[field]) {
					d.Changed = append(d.Changed, Change{name, field, a[field], b[field]})
				}
			}
			if len(d.Changed) == changes {
				d.Unchanged++
			}
		}
	}
	return d, nil
}

func keysOfBoth[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// describe gives each task's fields, by dotted name.
func describe(tasks []*task.Task) (map[string]map[string]any, error) {
	written, err := format.WrittenFields(tasks)
	if err != nil {
		return nil, err
	}
	described := map[string]map[string]any{}
	for i, t := range tasks {
		described[t.Name] = map[string]any{"digest": t.Digest}
		flatten(described[t.Name], "", written[i])
	}
	return described, nil
}

// flatten copies the values of nested objects into one map, joining their keys with dots.
func flatten(into map[string]any, prefix string, object map[string]any) {
	for key, value := range object {
		if inner, ok := value.(map[string]any); ok {
			flatten(into, prefix+key+".", inner)
		} else {
			into[prefix+key] = value
		}
	}
}
