// Package gpu finds GPUs, gives each to one holder at a time, and charges
// the time that they are held to a meter.
package gpu

import (
	"context"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// A GPU is one NVIDIA device, or a MIG slice of one.
type GPU struct {
	// Index is the number that nvidia-smi shows.
	Index int    `json:"index"`
	Name  string `json:"name"`
	UUID  string `json:"uuid"`
	// Multiplier is the H100-hours that an hour on this device costs.
	Multiplier float64 `json:"multiplier"`
	// Minor is the N of /dev/nvidiaN, which need not equal Index.
	Minor int `json:"minor"`
	// Driver is the driver's version.
	Driver string `json:"driver,omitempty"`
	// Capabilities, for a slice, are the N of the /dev/nvidia-caps/nvidia-capN of its GPU instance and its compute instance.
	Capabilities [2]int `json:"capabilities,omitzero"`
}

func (g GPU) isSlice() bool { return g.Capabilities != [2]int{} }

// A Request asks for GPUs.
type Request struct {
	GPUs int
	// Types lists the acceptable devices by words of their names, such as "H100"
	// or "A100-80GB". Empty means any.
	Types []string
	// CPUs, MemoryMB and Time are what the GPUs' machine must also give, and for how long at most. Zero means unknown.
	CPUs     int
	MemoryMB int64
	Time     time.Duration
}

// A Pool hands out GPUs. It is safe for concurrent use.
type Pool interface {
	// Check says why the pool can never serve the request, if it cannot.
	Check(Request) error
	// Acquire waits its turn, with the meter's clock stopped. The lease charges the meter, which may be nil.
	Acquire(ctx context.Context, request Request, meter *budget.Meter) (*Lease, error)
}

// A Node is some GPUs of one machine, and what a sandbox needs in order to use them.
type Node struct {
	GPUs    []GPU           `json:"gpus"`
	Devices sandbox.Devices `json:"devices"`
	// WithoutCUDA is set for a stand-in that has no library.
	WithoutCUDA bool `json:"without_cuda,omitempty"`
}
