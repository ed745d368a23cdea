// Package format detects what kind of tasks or runs a path holds, and hands it
// to that format's package. No benchmark's quirk gets past here.
package format

import (
	"fmt"
	"os"
	"slices"

	"github.com/reprise-eval/reprise/internal/format/paperbench"
	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/task"
)

// Options choose among a source's tasks, and among its protocol's variants.
type Options struct {
	Split string `json:"split,omitempty"`

	CodeDev           bool `json:"code_dev,omitempty"`
	MaxDepth          int  `json:"max_depth,omitempty"`
	ResourcesProvided bool `json:"resources_provided,omitempty"`
	PythonRetries     bool `json:"python_retries,omitempty"`

	Papers    string `json:"papers,omitempty"`
	Overrides string `json:"overrides,omitempty"`
	Replay    bool   `json:"replay,omitempty"`
	// ReplayHostTasks is Replay for those packages alone whose verifier upstream runs on the host. The first release had no
	// other way to grade them, so it holds for a job whose settings lack the key.
	ReplayHostTasks bool `json:"replay_host_tasks"`

	// PassEnv holds names only. The values are read from the host each time.
	PassEnv []string `json:"pass_env,omitempty"`
	Keep    string   `json:"keep_processes,omitempty"`
}

// A Loader turns the files of one format into tasks. It needs no sandbox, model or network.
type Loader interface {
	// Detect reports whether a file or folder is of this format.
	Detect(path string) bool
	// Load returns the source's tasks. It reports a faulty task in the task's Problems, so that the others still load.
	Load(source Source, o Options) ([]*task.Task, error)
}

// loaders are tried in order. The last takes any folder.
var loaders = []Loader{paperBenchData{}, reclaimRows{}, rowEdition{}, packageFolder{}}

// Load returns a source's tasks. own lists a program's own loaders, which are tried first.
func Load(source Source, o Options, own ...Loader) ([]*task.Task, error) {
	all := slices.Concat(own, loaders)
	i := slices.IndexFunc(all, func(l Loader) bool { return l.Detect(source.Path) })
	if i < 0 {
		return nil, fmt.Errorf("%s is not a folder of tasks or a RECLAIM .jsonl file", source.Pinned)
	}
	_, isPaperBench := all[i].(paperBenchData)
	if !isPaperBench && o.paperBench() != (paperbench.Options{Split: o.Split}) {
		return nil, fmt.Errorf(
			"%s is not PaperBench data, so --code-dev, --max-depth, --resources-provided and --python-retries do not apply", source.Pinned)
	}
	return all[i].Load(source, o)
}

func (o Options) paperBench() paperbench.Options {
	return paperbench.Options{
		Split:             o.Split,
		CodeDev:           o.CodeDev,
		MaxDepth:          o.MaxDepth,
		ResourcesProvided: o.ResourcesProvided,
		PythonRetries:     o.PythonRetries,
	}
}

// paperBenchData loads PaperBench's data folder, or one of its papers.
type paperBenchData struct{}

func (paperBenchData) Detect(path string) bool { return paperbench.Detect(path) }

func (paperBenchData) Load(source Source, o Options) ([]*task.Task, error) {
	return paperbench.Load(source.Path, o.paperBench())
}

// reclaimRows loads one of RECLAIM's split files.
type reclaimRows struct{}

func (reclaimRows) Detect(path string) bool { return reclaim.Detect(path) }

func (reclaimRows) Load(source Source, o Options) ([]*task.Task, error) {
	return reclaim.Load(source.Path, reclaim.Options{Split: o.Split, Papers: o.Papers, Overrides: o.Overrides, Replay: o.Replay})
}

// rowEdition loads a frozen edition whose tasks are rows like RECLAIM's.
type rowEdition struct{}

func (rowEdition) Detect(path string) bool { return len(editionRows(path)) > 0 }

func (rowEdition) Load(source Source, o Options) ([]*task.Task, error) {
	return loadRows(source.Path, editionRows(source.Path), o)
}

// packageFolder loads a folder that has a task.toml, or a folder of those.
type packageFolder struct{}

func (packageFolder) Detect(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (packageFolder) Load(source Source, o Options) ([]*task.Task, error) {
	return loadPackages(source.Path, source.Name, o)
}
