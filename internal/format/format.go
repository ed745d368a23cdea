// Package format detects what kind of tasks or runs a path holds, and hands it
// to that format's package. No benchmark's quirk gets past here.
package format

import (
	"fmt"
	"os"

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

	// PassEnv holds names only. The values are read from the host each time.
	PassEnv []string `json:"pass_env,omitempty"`
	Keep    string   `json:"keep_processes,omitempty"`
}

// Load returns a source's tasks. It needs no sandbox, model or network.
func Load(source Source, o Options) ([]*task.Task, error) {
	if paperbench.Detect(source.Path) {
		return paperbench.Load(source.Path, paperbench.Options{
			Split:             o.Split,
			CodeDev:           o.CodeDev,
			MaxDepth:          o.MaxDepth,
			ResourcesProvided: o.ResourcesProvided,
			PythonRetries:     o.PythonRetries,
		})
	}
	if o.CodeDev || o.MaxDepth > 0 || o.ResourcesProvided || o.PythonRetries {
		return nil, fmt.Errorf(
			"%s is not PaperBench data, so --code-dev, --max-depth, --resources-provided and --python-retries do not apply", source.Pinned)
	}
	if reclaim.Detect(source.Path) {
		return reclaim.Load(source.Path, reclaim.Options{Split: o.Split, Papers: o.Papers, Overrides: o.Overrides, Replay: o.Replay})
	}
	if info, err := os.Stat(source.Path); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder of tasks or a RECLAIM .jsonl file", source.Pinned)
	}
	if rows := editionRows(source.Path); len(rows) > 0 {
		return loadRows(source.Path, rows, o)
	}
	return loadPackages(source.Path, source.Name, o)
}
