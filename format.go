package reprise

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/task"
)

// A Format lets reprise run a benchmark from that benchmark's own files. It rewrites them as task folders,
// which then have all that the manual describes: claims, rubrics, probes, environments and verifiers.
type Format interface {
	// Detect reports whether a file or folder is of this format.
	Detect(path string) bool
	// Convert writes the tasks of the source at path into the empty folder dir, one folder each,
	// as native tasks or Harbor packages. Large data can be linked to by its absolute path instead of copied.
	//
	// It is called whenever the tasks are loaded, also when a job is resumed. It must write the same files for
	// the same source, since a job refuses to go on with a task that has changed.
	Convert(path, dir string) error
}

// formatLoader loads what a Format has converted. The folders are kept in the cache, where sandboxes can mount them.
type formatLoader struct{ Format }

func (l formatLoader) Load(source format.Source, o format.Options) ([]*task.Task, error) {
	dir, err := l.convert(source.Path)
	if err != nil {
		return nil, fmt.Errorf("converting %s: %w", source.Pinned, err)
	}
	suite := strings.TrimSuffix(source.Name, filepath.Ext(source.Name))
	tasks, err := format.Load(format.Source{Pinned: source.Pinned, Path: dir, Name: suite}, o)
	for _, t := range tasks {
		t.Private = append(t.Private, source.Path) // It holds the answers too.
	}
	return tasks, err
}

// convert returns the cached folder that holds the source's tasks. It is named by its content.
func (l formatLoader) convert(path string) (string, error) {
	fresh, err := os.MkdirTemp("", "reprise-convert-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(fresh)
	if err := l.Convert(path, fresh); err != nil {
		return "", err
	}
	digest, err := task.Digest(fresh, []string{"."})
	if err != nil {
		return "", err
	}
	const folder = "tasks"
	entry, err := cache.Entry("suites", cache.Key(digest), func(dir string) error {
		return os.CopyFS(filepath.Join(dir, folder), os.DirFS(fresh))
	})
	return filepath.Join(entry, folder), err
}
