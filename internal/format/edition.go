package format

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/task"
)

// EditionFile freezes a folder of tasks. One that lists rows holds RECLAIM's split files instead, with their papers in EditionPapers.
const (
	EditionFile   = "suite.toml"
	EditionPapers = "papers"
)

// editionRows returns the split files that a folder's suite.toml lists.
func editionRows(dir string) []string {
	edition, err := fields.ReadTOML(filepath.Join(dir, EditionFile), EditionFile)
	if err != nil {
		return nil
	}
	return edition.Strings("rows")
}

// loadRows loads an edition from the named split files in dir.
func loadRows(dir string, names []string, o Options) ([]*task.Task, error) {
	if o.Papers != "" || o.Overrides != "" {
		return nil, fmt.Errorf("%s is frozen, so --papers and --overrides do not apply; to use them, name one of its files, such as %s",
			dir, names[0])
	}
	papers := filepath.Join(dir, EditionPapers)
	if _, err := os.Stat(papers); err != nil {
		return nil, fmt.Errorf("%s lacks its %s folder; restore it, or name %s to take the papers from arXiv", dir, EditionPapers, names[0])
	}
	var files []string
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s: rows: %s is not a file in the edition", filepath.Join(dir, EditionFile), name)
		}
		files = append(files, filepath.Join(dir, name))
	}
	// The edition's digests are those of the tasks without a replay.
	tasks, err := loadRowFiles(files, reclaim.Options{Papers: papers})
	if err != nil {
		return nil, err
	}
	tasks, err = applyEdition(filepath.Join(dir, EditionFile), tasks, reclaim.SplitName(o.Split))
	if err != nil {
		return nil, err
	}
	if o.Replay {
		replayed, err := loadRowFiles(files, reclaim.Options{Papers: papers, Replay: true})
		if err != nil {
			return nil, err
		}
		substitute(tasks, replayed)
	}
	for _, t := range tasks {
		t.Private = slices.Clone(files)
	}
	return tasks, nil
}

// loadRowFiles loads several split files, and reports the errors of them all.
func loadRowFiles(files []string, o reclaim.Options) ([]*task.Task, error) {
	var tasks []*task.Task
	var errs []error
	for _, file := range files {
		loaded, err := reclaim.Load(file, o)
		tasks = append(tasks, loaded...)
		errs = append(errs, err)
	}
	return tasks, errors.Join(errs...)
}

// substitute replaces each of an edition's tasks by its variant, which takes over the suite and the problems that the edition set.
func substitute(tasks, variants []*task.Task) {
	for _, variant := range variants {
		i := slices.IndexFunc(tasks, func(t *task.Task) bool { return t.Name == variant.Name && t.Path == variant.Path })
		if i >= 0 {
			variant.Suite = tasks[i].Suite
			variant.Problems = tasks[i].Problems
			tasks[i] = variant
		}
	}
}
