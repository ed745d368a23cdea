package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
)

// A container is a sandbox that, like a container engine's, is lost when its first command ends.
type container struct {
	sandbox.Sandbox
	backend Backend
	// ended says how the first command ended, once it has.
	ended atomic.Pointer[error]
}

// A firstOutput keeps an excerpt of the first command's output, and closes begun at its first byte.
type firstOutput struct {
	*plaintext.Excerpt
	once  sync.Once
	begun chan struct{}
}

func (o *firstOutput) Write(p []byte) (int, error) {
	o.once.Do(func() { close(o.begun) })
	return o.Excerpt.Write(p)
}

// launch starts the first command, and returns once it is running.
func (c *container) launch(ctx context.Context, cmd sandbox.Command) error {
	output := &firstOutput{Excerpt: plaintext.NewExcerpt(2000), begun: make(chan struct{})}
	cmd.Args = slices.Concat([]string{"sh", "-c", `echo; exec "$@"`, "sh"}, cmd.Args)
	cmd.Stdout = output
	cmd.Stderr = output
	failed := make(chan error, 1)
	go func() {
		exit, err := c.Sandbox.Exec(context.WithoutCancel(ctx), cmd)
		// In a container the command would be the first process, which nothing inside can kill.
		const killed = 128
		if err == nil && exit.Code <= killed {
			err = fmt.Errorf("%w: its entry point or command exited %d: %s",
				sandbox.ErrLost, exit.Code, plaintext.Line(output.String(), 2000))
			c.ended.Store(&err)
		}
		failed <- err
	}()
	select {
	case <-output.begun:
		return nil
	case err := <-failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *container) lost() error {
	if err := c.ended.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *container) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	if err := c.lost(); err != nil {
		return sandbox.Exit{}, err
	}
	exit, err := c.Sandbox.Exec(ctx, cmd)
	return exit, cmp.Or(err, c.lost())
}

func (c *container) Restart(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	next, err := c.backend.start(ctx, spec, c.Sandbox.Restart)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return next, nil
}

// Observes implements sandbox.Observer.
func (c *container) Observes() bool {
	observer, ok := c.Sandbox.(sandbox.Observer)
	return ok && observer.Observes()
}

// withAbilities returns the container as a Binder and a Copier, as far as the sandbox in it is either.
func (c *container) withAbilities() sandbox.Sandbox {
	binder, binds := c.Sandbox.(sandbox.Binder)
	copier, copies := c.Sandbox.(sandbox.Copier)
	switch {
	case binds && copies:
		return struct {
			*container
			sandbox.Binder
			sandbox.Copier
		}{c, binder, copier}
	case binds:
		return struct {
			*container
			sandbox.Binder
		}{c, binder}
	case copies:
		return struct {
			*container
			sandbox.Copier
		}{c, copier}
	}
	return c
}
