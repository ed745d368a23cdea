package environment

import (
	"context"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task"
)

// Plain returns a backend for work that has no task, and so no software of its own.
func (l *Local) Plain() sandbox.Backend { return plainBackend{l} }

type plainBackend struct{ local *Local }

func (b plainBackend) Name() string { return b.local.Choice }

func (b plainBackend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	ready, err := b.local.Provide(ctx, task.Environment{})
	if err != nil {
		return nil, err
	}
	spec.Image = ready.Spec.Image
	spec.User = ready.Spec.User
	spec.Env = sandbox.MergeEnv(ready.Spec.Env, spec.Env)
	return ready.Backend.Start(ctx, spec)
}
