package format

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise-eval/reprise/internal/author/paper"
	"github.com/reprise-eval/reprise/internal/format/harbor"
	"github.com/reprise-eval/reprise/internal/format/paperbench"
	"github.com/reprise-eval/reprise/internal/format/paperbenchx"
	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
)

// Fetch downloads what a task needs in order to run, and does not ship.
func Fetch(ctx context.Context, t *task.Task) error {
	if t.Format != reclaim.Format || len(t.Paper) > 0 {
		return nil
	}
	dir, err := paper.Fetch(ctx, t.Name)
	if err != nil {
		return fmt.Errorf("%w; try again, or put it in a folder of that name under --papers", err)
	}
	t.Paper = []task.Share{{Source: dir, Target: task.PaperDir}}
	return nil
}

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

// Import reads another harness's records of its runs.
func Import(path string) ([]result.Imported, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	switch {
	case reclaim.DetectRuns(path):
		return reclaim.Import(path)
	case paperbench.DetectRuns(path):
		return paperbench.Import(path)
	case harbor.DetectRuns(path):
		return harbor.Import(path, paperbenchx.Review)
	}
	return nil, fmt.Errorf("%s holds no runs that reprise knows: Harbor's jobs and ATIF trajectories, "+
		"PaperBench's run folders and grader outputs, or RECLAIM's index.json and bundles", path)
}

var exporters = map[string]func(dir string, runs []result.Imported) error{
	paperbench.Format: paperbench.Export,
	harbor.Format:     harbor.Export,
}

// Export writes trials into a new folder, as another harness would have.
func Export(name, dir string, runs []result.Imported) error {
	if name == "" {
		name = paperbench.Format
		if len(runs) > 0 && runs[0].Trial.Protocol == task.Harbor {
			name = harbor.Format
		}
	}
	if exporters[name] == nil {
		return fmt.Errorf("cannot export as %q; %s", name, plaintext.Suggest(name, slices.Sorted(maps.Keys(exporters))))
	}
	return exporters[name](dir, runs)
}

// Upstream returns a group's figures as its benchmark's own harness computes them, or nil.
func Upstream(trials []result.Trial) *result.Upstream {
	if p := trials[0].Protocol; p != task.PaperBench && p != task.PaperBenchCodeDev {
		return nil
	}
	seeds := paperbench.SeedMean(trials)
	return &result.Upstream{MeanScore: seeds.Mean, StdErr: seeds.StdErr, CompleteSeeds: seeds.Complete, LeftOut: seeds.LeftOut}
}
