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
	load := func(replay bool) (tasks []*task.Task, err error) {
		for _, file := range files {
			loaded, failure := reclaim.Load(file, reclaim.Options{Papers: papers, Replay: replay})
			tasks, err = append(tasks, loaded...), errors.Join(err, failure)
		}
		return tasks, err
	}
	// The digests are those of the tasks without a replay.
	tasks, err := load(false)
	if err == nil {
		tasks, err = applyEdition(filepath.Join(dir, EditionFile), tasks, reclaim.SplitName(o.Split))
	}
	if err == nil && o.Replay {
		var replayed []*task.Task
		replayed, err = load(true)
		for _, t := range replayed {
			if i := slices.IndexFunc(tasks, func(held *task.Task) bool { return held.Name == t.Name && held.Path == t.Path }); i >= 0 {
				t.Suite, t.Problems, tasks[i] = tasks[i].Suite, tasks[i].Problems, t
			}
		}
	}
	for _, t := range tasks {
		t.Private = slices.Clone(files)
	}
	return tasks, err
}
