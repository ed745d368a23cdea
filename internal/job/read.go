package job

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/reprise-eval/reprise/internal/format"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
)

// OpenAll opens job folders, and folders of them. A job that is named twice, or copied, counts once.
func OpenAll(paths []string) (jobs []*record.Job, err error) {
	seen := map[string]bool{}
	for _, path := range paths {
		var dirs []string
		if entries, _ := os.ReadDir(path); !record.IsJob(path) {
			for _, e := range entries {
				if dir := filepath.Join(path, e.Name()); record.IsJob(dir) {
					dirs = append(dirs, dir)
				}
			}
		}
		if dirs == nil {
			dirs = []string{path}
		}
		for _, dir := range dirs {
			j, err := record.Open(dir)
			if err != nil {
				return nil, err
			}
			if id := fmt.Sprint(j.Created.UnixNano(), len(j.Plans), j.Plans[:min(len(j.Plans), 1)]); !seen[id] {
				seen[id], jobs = true, append(jobs, j)
			}
		}
	}
	return jobs, nil
}

// ReadTrials returns the summaries of the jobs' trials that pass the filter. The jobs are found as by OpenAll.
func ReadTrials(paths []string, filter Filter) (trials []result.Trial, err error) {
	jobs, err := OpenAll(paths)
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		summaries, err := j.Summaries()
		if err != nil {
			return nil, err
		}
		trials = append(trials, summaries...)
	}
	return Choose(filter, trials, func(t result.Trial) string { return t.Task })
}

// NewDocument returns the JSON document of some trials, grouped by the key.
func NewDocument(name string, trials []result.Trial, key []string) *result.Document {
	doc := result.NewDocument(name, trials, key)
	for i, group := range doc.Groups {
		doc.Groups[i].Upstream = format.Upstream(group.Trials)
	}
	return doc
}
