// Package remote runs a sandbox where its devices are: here, or on another
// machine that shares the file system, such as a node of a Slurm allocation.
package remote

import (
	"context"
	"errors"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// Following returns a backend whose sandboxes follow Devices.Host. Only the mounts move
// between machines: the root of the sandbox that is here is kept until it is back.
func Following(local sandbox.Backend) sandbox.Backend { return backend{local} }

type backend struct{ local sandbox.Backend }

func (b backend) Name() string { return b.local.Name() }

func (b backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	return b.start(ctx, spec, nil)
}

// start starts a sandbox where the spec's devices are. parked, if not nil, is a halted one on this machine.
func (b backend) start(ctx context.Context, spec sandbox.Spec, parked sandbox.Sandbox) (_ sandbox.Sandbox, err error) {
	f := &follower{backend: b, host: spec.Devices.Host}
	switch {
	case f.host != nil:
		f.parked = parked
		f.Sandbox, err = dial(ctx, b.Name(), spec)
	case parked != nil:
		f.Sandbox, err = parked.Restart(ctx, spec)
	default:
		f.Sandbox, err = b.local.Start(ctx, spec)
	}
	if err != nil {
		if parked != nil {
			_ = parked.Close()
		}
		return nil, err
	}
	return f.withAbilities(), nil
}

// A follower is a sandbox that moves to another machine when a restart puts its devices there.
type follower struct {
	sandbox.Sandbox
	backend backend
	host    *sandbox.Host
	// parked is the halted sandbox here, while the running one is elsewhere.
	parked sandbox.Sandbox
}

// A bindingFollower is a follower whose sandbox is a Binder.
type bindingFollower struct {
	*follower
	sandbox.Binder
}

// withAbilities returns the follower as a Binder if its sandbox is one.
func (f *follower) withAbilities() sandbox.Sandbox {
	if binder, ok := f.Sandbox.(sandbox.Binder); ok {
		return bindingFollower{f, binder}
	}
	return f
}

func (f *follower) Restart(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	if spec.Devices.Host == f.host {
		next, err := f.Sandbox.Restart(ctx, spec)
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		parked := f.parked
		f.parked = nil
		return (&follower{next, f.backend, f.host, parked}).withAbilities(), nil
	}
	if err := f.Halt(ctx); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if f.host == nil {
		return f.backend.start(ctx, spec, f.Sandbox)
	}
	_ = f.Sandbox.Close()
	return f.backend.start(ctx, spec, f.parked)
}

func (f *follower) Close() error {
	err := f.Sandbox.Close()
	if f.parked != nil {
		err = errors.Join(err, f.parked.Close())
	}
	return err
}
