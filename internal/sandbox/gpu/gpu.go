// Package gpu finds GPUs, gives each to one holder at a time, and charges
// the time that they are held to a meter.
package gpu

import (
	"context"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// A GPU is one NVIDIA device.
type GPU struct {
	// Index is the number that nvidia-smi shows.
	Index int    `json:"index"`
	Name  string `json:"name"`
	UUID  string `json:"uuid"`
	// Multiplier is the H100-hours that an hour on this device costs.
	Multiplier float64 `json:"multiplier"`
	// Minor is the N of /dev/nvidiaN, which need not equal Index.
	Minor int `json:"minor"`
}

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
	// Acquire waits its turn, with the meter's clock stopped, and then charges the
	// meter until the lease is released. A nil meter is not charged.
	Acquire(ctx context.Context, request Request, meter *budget.Meter) (*Lease, error)
}

// A Lease is the exclusive use of some GPUs.
type Lease struct {
	GPUs []GPU
	// Devices passes them into a sandbox.
	Devices sandbox.Devices

	release func()
	once    sync.Once
}

// Release ends the charge and lets the next holder in, so first close the
// sandbox that has the devices. It may be called twice.
func (l *Lease) Release() {
	if l.release != nil {
		l.once.Do(l.release)
	}
}
