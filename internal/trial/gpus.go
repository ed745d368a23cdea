package trial

import (
	"context"
	"slices"
	"sync"

	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/environment"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// GPUChecks remembers the software in which GPUs have been seen to work. Its zero value is ready to use.
type GPUChecks struct {
	mu     sync.Mutex
	passed []string
}

// check makes sure that GPUs work in an environment, before an agent that takes them on demand has spent anything.
// It holds them for a moment, once for each environment, and charges nobody.
func (c *GPUChecks) check(ctx context.Context, pool gpu.Pool, env environment.Ready, resources task.Resources) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.passed, env.Software) {
		return nil
	}
	const seconds = 300
	lease, err := pool.Acquire(ctx, GPURequest(resources, seconds), nil)
	if err != nil {
		return err
	}
	defer lease.Release()
	env.Spec.Devices = lease.Devices
	m, err := machine.Start(ctx, env.Backend, machine.Spec{Spec: env.Spec, Gateway: gateway.Config{Trace: trace.Discard}})
	if err != nil {
		return err
	}
	c.passed = append(c.passed, env.Software)
	return m.Close()
}

// A gpuHolder holds the task's GPUs for an attempt, and charges them to its meter.
type gpuHolder struct {
	pool  gpu.Pool
	task  *task.Task
	meter *budget.Meter
	// lease is nil while no GPU is held.
	lease *gpu.Lease
	// names lists the kinds of GPU that the attempt has held.
	names []string
}

// wanted reports whether the task asks for any GPU.
func (h *gpuHolder) wanted() bool { return h.task.Environment.Resources.GPUs > 0 }

// acquire takes the GPUs for so many seconds at most, or if that is 0 for the rest of the attempt.
func (h *gpuHolder) acquire(ctx context.Context, seconds float64) (err error) {
	left := h.meter.Left().Seconds
	if h.task.InPlace != nil { // The meter knows only the current step, and the verifiers use the GPUs too.
		left = attemptSeconds(h.task)
	}
	if seconds == 0 || left > 0 && left < seconds {
		seconds = left
	}
	if h.lease, err = h.pool.Acquire(ctx, GPURequest(h.task.Environment.Resources, seconds), h.meter); err != nil {
		return err
	}
	for _, device := range h.lease.GPUs {
		if !slices.Contains(h.names, device.Name) {
			h.names = append(h.names, device.Name)
		}
	}
	return nil
}

// release gives back the GPUs, if any are held.
func (h *gpuHolder) release() {
	if h.lease != nil {
		h.lease.Release()
		h.lease = nil
	}
}

// devices returns what a sandbox needs in order to use the GPUs that are held.
func (h *gpuHolder) devices() sandbox.Devices {
	if h.lease == nil {
		return sandbox.Devices{}
	}
	return h.lease.Devices
}
