package machine

import (
	"context"
	"errors"
	"slices"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// startWithDevices starts a sandbox with its devices' driver, and makes them ready. fresh is unset for a restart.
func (m *Machine) startWithDevices(
	ctx context.Context, start func(context.Context, sandbox.Spec) (sandbox.Sandbox, error), spec sandbox.Spec, fresh bool,
) (box sandbox.Sandbox, err error) {
	spec.Mounts = slices.Concat(spec.Mounts, spec.Devices.Driver)
	m.deviceEnv = nil
	box, err = start(ctx, spec)
	if err != nil || spec.Devices.Attach == nil {
		return box, err
	}
	if m.deviceEnv, err = spec.Devices.Attach(ctx, box, fresh); err != nil {
		return nil, errors.Join(err, box.Close())
	}
	return box, nil
}
