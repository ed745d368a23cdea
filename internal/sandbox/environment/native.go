package environment

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// nativeBackend runs the host's system folders, or an image that is unpacked into a folder.
type nativeBackend struct {
	sandbox.Backend
	// works says why the native sandbox cannot run on this machine.
	works func() error
}

// nativeWorks starts one sandbox to find out.
var nativeWorks = sync.OnceValue(func() error {
	_, _, err := Try(context.Background(), native.New(), sandbox.Spec{}, "true")
	return err
})

func (b nativeBackend) name() string         { return b.Name() }
func (b nativeBackend) abilities() abilities { return abilities{automatic: true, hostSoftware: true} }

func (b nativeBackend) check(ctx context.Context, l *Local, env task.Environment) error {
	if err := l.checkBuilder(ctx, env); err != nil {
		return err
	}
	if err := b.works(); err != nil || !needsUsers(env) {
		return err
	}
	if l.HostSoftware {
		return errors.New("it has several users, and this machine's own software can be shown to only one; drop --image host")
	}
	return explainUsers(users.Check())
}

func (b nativeBackend) provide(ctx context.Context, l *Local, env task.Environment) (Ready, string, error) {
	if env.Image == "" && !buildsImage(env) {
		if !needsUsers(env) {
			return Ready{Backend: b.Backend, Spec: sandbox.Spec{Env: mpiSettings}}, defaultPath, nil
		}
		env.Image = DefaultImage
	}
	return l.unpackedWithUsers(ctx, b.Backend, env)
}

// Try runs a script in a new sandbox, and returns what it printed and the sandbox's downgrades.
func Try(ctx context.Context, backend sandbox.Backend, spec sandbox.Spec, script string) (string, downgrade.List, error) {
	box, err := backend.Start(ctx, spec)
	if err != nil {
		return "", nil, err
	}
	defer box.Close()
	output := plaintext.NewExcerpt(2000)
	cmd := sandbox.Shell(script)
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Timeout = time.Minute
	exit, err := box.Exec(ctx, cmd)
	if err == nil && exit.Code != 0 {
		err = errors.New("bash does not run in the sandbox; install it: " + output.String())
	}
	return output.String(), box.Downgrades(), err
}
