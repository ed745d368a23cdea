// Package environment gives a task its software, and chooses the backend that runs it.
package environment

import (
	"context"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task"
)

// A Provider readies environments. It is safe for concurrent use.
type Provider interface {
	// Check says why a task's environment can never be provided here. It fetches and builds nothing.
	Check(ctx context.Context, env task.Environment) error
	// Provide fetches or builds an environment, once however often it is asked.
	Provide(ctx context.Context, env task.Environment) (Ready, error)
	// Installed identifies what an environment takes from this machine as it finds it: the host's packages, or the image that
	// a name or a file stands for. It fetches and builds nothing, and returns "" if there is no such thing here.
	Installed(ctx context.Context, env task.Environment) string
}

// Ready is an environment in which sandboxes can be started.
type Ready struct {
	Backend sandbox.Backend
	// Spec has the software, its variables and the limits. Callers append their own mounts.
	Spec sandbox.Spec
	// Inputs are the large data that the environment fetched. Like the task's own, they are absent during a replay's setup.
	Inputs []task.Share
	// Software identifies what was resolved, for the record. It is empty for the host's own.
	Software string
	// Packages is the cache's entry that holds what a list of packages installed, if there is one.
	Packages string
}
