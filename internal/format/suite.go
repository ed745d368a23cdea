package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/format/harbor"
	"github.com/reprise-eval/reprise/internal/format/native"
	"github.com/reprise-eval/reprise/internal/format/paperbenchx"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task"
)

// searchDepth is how many folders deep tasks are looked for.
const searchDepth = 3

// loadPackages loads a task folder, or a folder of them.
func loadPackages(dir, suite string, o Options) ([]*task.Task, error) {
	var tasks []*task.Task
	for _, found := range findPackages(dir, searchDepth) {
		t := loadPackage(found, o)
		t.Suite = suite
		if found == dir {
			// A task run alone belongs with its neighbours when reports are pooled.
			t.Suite = filepath.Base(filepath.Dir(dir))
		}
		tasks = append(tasks, t)
	}
	if len(tasks) == 0 {
		// An edition of rows has no task.toml, and is known only by a suite.toml that parses.
		file := filepath.Join(dir, EditionFile)
		if _, err := fields.ReadTOML(file, file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return nil, fmt.Errorf("%s holds no task: no task.toml in it or in the %d levels below", dir, searchDepth)
	}
	return applyEdition(filepath.Join(dir, EditionFile), tasks, o.Split)
}

// A packageFormat is one of the formats whose tasks are folders with a task.toml.
type packageFormat struct {
	detect func(dir string, config *fields.Table) bool
	load   func(dir string, config *fields.Table, o Options) *task.Task
}

// packageFormats extend Harbor's. A package that is none of them is a plain Harbor task.
var packageFormats = []packageFormat{
	{
		detect: func(_ string, config *fields.Table) bool { return native.Detect(config) },
		load:   func(dir string, _ *fields.Table, _ Options) *task.Task { return native.Load(dir) },
	},
	{
		detect: paperbenchx.Detect,
		load: func(dir string, config *fields.Table, o Options) *task.Task {
			return paperbenchx.Load(dir, config, o.harbor(), o.Replay || o.ReplayHostTasks && paperbenchx.VerifiesOnHost(config))
		},
	},
}

func (o Options) harbor() harbor.Options {
	return harbor.Options{PassEnv: o.PassEnv, Keep: task.Keep(o.Keep)}
}

func loadPackage(dir string, o Options) *task.Task {
	config, err := fields.ReadTOML(filepath.Join(dir, harbor.ConfigFile), harbor.ConfigFile)
	if err != nil {
		return native.Load(dir) // It reports the error as a problem of the task.
	}
	for _, f := range packageFormats {
		if f.detect(dir, config) {
			return f.load(dir, config, o)
		}
	}
	t := harbor.Load(dir, config, o.harbor())
	if o.Replay {
		t.Problemf("--replay needs a rubric and a reproduce.sh, as PaperBenchX's packages have; run it without")
	}
	return t
}

func findPackages(dir string, depth int) (found []string) {
	if _, err := os.Lstat(filepath.Join(dir, harbor.ConfigFile)); err == nil {
		return []string{dir}
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if depth > 0 && !e.Type().IsRegular() && !strings.HasPrefix(e.Name(), ".") {
			found = append(found, findPackages(filepath.Join(dir, e.Name()), depth-1)...)
		}
	}
	return found
}

// applyEdition holds tasks to a suite.toml, if there is one.
func applyEdition(file string, tasks []*task.Task, split string) ([]*task.Task, error) {
	edition, err := fields.ReadTOML(file, file)
	switch {
	case errors.Is(err, fs.ErrNotExist) && split != "":
		return nil, fmt.Errorf("--split %s: %s has no suite.toml to define splits", split, filepath.Dir(file))
	case errors.Is(err, fs.ErrNotExist):
		return tasks, nil
	case err != nil:
		return nil, err
	}
	suite := cmp.Or(edition.String("name"), tasks[0].Suite)
	switch version := edition.Value("version").(type) {
	case nil:
	case float64:
		edition.Mistakef("version needs quotes, or 1.10 would be read as 1.1")
	default:
		suite += fmt.Sprint("@", version)
	}
	splits := edition.Table("splits")
	digests := edition.Table("digests")
	withdrawn := edition.Table("withdrawn")
	edition.Strings("rows") // which the tasks came from
	edition.RejectUnknown()
	members := splits.Strings(split)
	checkWithdrawals(withdrawn, digests, tasks)
	if split != "" && splits.Has(split) && members == nil {
		splits.Mistakef("the split %q lists no task", split)
	} else if split != "" && members == nil {
		splits.Mistakef("there is no split %q; %s", split, plaintext.Suggest(split, splits.Keys()))
	}
	for _, name := range slices.Concat(digests.Keys(), members) {
		if !withdrawn.Has(name) && !slices.ContainsFunc(tasks, func(t *task.Task) bool { return t.Name == name }) {
			edition.Mistakef("task %s is missing; restore it, or list it under [withdrawn]", name)
		}
	}
	tasks = slices.DeleteFunc(tasks, func(t *task.Task) bool {
		return withdrawn.Has(t.Name) || split != "" && !slices.Contains(members, t.Name)
	})
	frozen := len(digests.Keys()) > 0
	for _, t := range tasks {
		t.Suite = suite
		if want := digests.String(t.Name); frozen && want != t.Digest {
			t.Problemf("its digest is %s, but suite.toml has %s; restore the task, or freeze a new edition%s",
				t.Digest, cmp.Or(want, "none"), lineEndsHint(t))
		}
	}
	if mistakes := edition.Mistakes(); len(mistakes) > 0 {
		return nil, errors.New(strings.Join(mistakes, "\n"))
	}
	return tasks, nil
}

// lineEndsHint names what changes every digest of a suite without anyone's editing it.
func lineEndsHint(t *task.Task) string {
	if text, _ := os.ReadFile(filepath.Join(t.Path, harbor.ConfigFile)); bytes.Contains(text, []byte("\r\n")) {
		return ". It has Windows (CRLF) line ends; if git added them, clone it with -c core.autocrlf=false"
	}
	return ""
}

// checkWithdrawals finds those that would withdraw nothing. One may name a task that is gone, but not one that is there by another name.
func checkWithdrawals(withdrawn, digests *fields.Table, tasks []*task.Task) {
	for _, name := range withdrawn.Keys() {
		switch withdrawn.Value(name).(type) {
		case map[string]any:
			withdrawn.Mistakef("the name that starts with %s has a point in it, and so needs quotes", name)
		default:
			withdrawn.String(name) // the reason
		}
		if digests.Has(name) || slices.ContainsFunc(tasks, func(t *task.Task) bool { return t.Name == name }) {
			continue
		}
		for _, t := range tasks {
			if written := strings.TrimSpace(name); strings.EqualFold(written, t.Name) || strings.EqualFold(written, filepath.Base(t.Path)) {
				withdrawn.Mistakef("there is no task %q; did you mean %q?", name, t.Name)
			}
		}
	}
}
