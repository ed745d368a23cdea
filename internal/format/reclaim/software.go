package reclaim

import (
	_ "embed"

	"github.com/reprise-eval/reprise/internal/task"
)

//go:embed software.sh
var setupScript string

// software is what a task runs on, unless the user names an image.
var software = task.Preset{
	Name:  Format,
	Setup: setupScript,
	Path:  "/opt/venv/bin",
	Env:   []string{"DEBIAN_FRONTEND=noninteractive"},
}
