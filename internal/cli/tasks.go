package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task"
)

// A sourced task knows how to be found again.
type sourced struct {
	*task.Task
	source string
}

// loadTasks loads what the arguments name, and applies the filters.
func (o *options) loadTasks(ctx context.Context, args []string) ([]sourced, error) {
	var tasks []sourced
	seen := map[[2]string]*task.Task{}
	for _, arg := range args {
		loaded, source, err := o.load(ctx, arg)
		if err != nil {
			return nil, err
		}
		for _, t := range loaded {
			key := [2]string{t.Suite, t.Name}
			if other := seen[key]; other != nil && other.Path == t.Path && other.Digest == t.Digest {
				continue
			} else if other != nil {
				t.Problemf("%s has the same name; give each task its own", other.Path)
			}
			seen[key], tasks = t, append(tasks, sourced{t, source})
		}
	}
	tasks, err := choose(o, tasks, func(t sourced) string { return t.Name })
	if o.limit > 0 {
		tasks = tasks[:min(o.limit, len(tasks))]
	}
	return tasks, err
}

func (o *options) load(ctx context.Context, arg string) (tasks []*task.Task, pinned string, err error) {
	source, err := format.Locate(ctx, arg)
	if err == nil {
		tasks, err = format.Load(source, o.Options)
	}
	return tasks, source.Pinned, err
}

// choose applies --include and --exclude. A glob matches a whole name or its last part.
func choose[T any](o *options, items []T, name func(T) string) ([]T, error) {
	matches := func(glob, name string) bool {
		// A star crosses slashes here, as it does in Harbor.
		flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x1f") }
		return glob == name || doublestar.MatchUnvalidated(flat(glob), flat(name)) || doublestar.MatchUnvalidated(glob, path.Base(name))
	}
	var names []string
	for _, item := range items {
		names = append(names, name(item))
	}
	for _, glob := range o.include {
		if !slices.ContainsFunc(names, func(name string) bool { return matches(glob, name) }) {
			return nil, fmt.Errorf("--include %s matches no task; %s", glob, plaintext.Suggest(glob, slices.Compact(names)))
		}
	}
	items = slices.DeleteFunc(items, func(item T) bool {
		match := func(glob string) bool { return matches(glob, name(item)) }
		return len(o.include) > 0 && !slices.ContainsFunc(o.include, match) || slices.ContainsFunc(o.exclude, match)
	})
	if len(items) == 0 {
		return nil, fmt.Errorf("no task is left to work on; check --include, --exclude and --split")
	}
	return items, nil
}

// reload loads the tasks of a job that exists. Its plans name them, so it can do without a split's file that is gone.
func (o *options) reload(ctx context.Context, source string) ([]*task.Task, error) {
	again := *o
	if _, err := os.Stat(o.Split); filepath.IsAbs(o.Split) && err != nil {
		again.Split = ""
	}
	tasks, _, err := again.load(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("loading the job's tasks: %w; if they have moved, pass --tasks, and for RECLAIM --papers and --overrides",
			err)
	}
	return tasks, nil
}

// adapt applies the job's overrides to a task.
func (s *settings) adapt(t *task.Task) {
	b, own := &t.Budget, s.Budget
	b.Seconds, b.Tokens = cmp.Or(own.Seconds, b.Seconds), cmp.Or(own.Tokens, b.Tokens)
	b.USD, b.H100Hours = cmp.Or(own.USD, b.USD), cmp.Or(own.H100Hours, b.H100Hours)
	env := &t.Environment
	if s.GPUs >= 0 {
		if s.GPUs < env.Resources.GPUs {
			t.Downgrades = append(t.Downgrades, fmt.Sprintf("The task was given %d GPUs, and asks for %d.", s.GPUs, env.Resources.GPUs))
		}
		env.Resources.GPUs = s.GPUs
	}
	if t.Course != nil {
		for i := range t.Course.Steps {
			t.Course.Steps[i].TimeoutSeconds = cmp.Or(own.Seconds, t.Course.Steps[i].TimeoutSeconds)
		}
	}
	for _, env := range t.Environments() {
		s.adaptEnvironment(t, env)
	}
	if s.ReplayTimeout > 0 && t.Replay != nil && s.ReplayTimeout != t.Replay.TimeoutSeconds {
		note := fmt.Sprintf("The replay's time limit is %g seconds in this job, instead of the task's %g.",
			s.ReplayTimeout, t.Replay.TimeoutSeconds)
		t.Downgrades, t.Replay.TimeoutSeconds = append(t.Downgrades, note), s.ReplayTimeout
		if t.Brief != "" {
			t.Brief += "\n\n" + note
		}
	}
}

func (s *settings) adaptEnvironment(t *task.Task, env *task.Environment) {
	downgrade := func(sentence string) {
		if !slices.Contains(t.Downgrades, sentence) {
			t.Downgrades = append(t.Downgrades, sentence)
		}
	}
	if s.GPUs >= 0 && s.GPUs < env.Resources.GPUs {
		downgrade(fmt.Sprintf("The verifier was given %d GPUs, and asks for %d.", s.GPUs, env.Resources.GPUs))
		env.Resources.GPUs = s.GPUs
	}
	if s.Image == "" {
		return
	}
	if env.Image != "" || env.Recipe != "" || env.Compose != "" {
		downgrade(fmt.Sprintf("The task's own environment was replaced by --image %s.", s.Image))
	}
	env.Image, env.Recipe = s.Image, ""
	if s.Image == "host" {
		env.Image, env.Container = "", env.Compose != "" || t.NeedsUsers(env)
	}
}
