package gpu

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/disk"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// pollInterval is how often a waiter looks for devices that another process has let go.
const pollInterval = 200 * time.Millisecond

// Local is the Pool of this machine's own GPUs.
type Local struct {
	gpus            []GPU
	devDir, lockDir string

	mu      sync.Mutex
	queue   []*Request
	held    map[string]bool // by UUID
	changed chan struct{}   // closed and replaced when the queue or held changes
}

var _ Pool = (*Local)(nil)

// NewLocal makes a pool of gpus. If REPRISE_DEV_DIR is set, that folder stands in
// for /dev, and also holds the locks.
func NewLocal(gpus []GPU) *Local {
	standIn := os.Getenv("REPRISE_DEV_DIR")
	if absolute, err := filepath.Abs(standIn); err == nil && standIn != "" {
		standIn = absolute
	}
	return &Local{
		gpus:   slices.Clone(gpus),
		devDir: cmp.Or(standIn, "/dev"),
		// Not TMPDIR, which differs between the users and jobs that must see each other's locks.
		lockDir: cmp.Or(standIn, "/tmp"),
		held:    map[string]bool{},
		changed: make(chan struct{}),
	}
}

// Check says why this machine can never serve the request, if it cannot.
func (l *Local) Check(request Request) error {
	if request.GPUs < 0 {
		return fmt.Errorf("cannot ask for %d GPUs", request.GPUs)
	}
	if request.GPUs == 0 {
		return nil
	}
	wanted := plaintext.Count(request.GPUs, "GPU")
	if len(request.Types) > 0 {
		wanted += fmt.Sprintf(" of type %q", request.Types)
	}
	if len(l.gpus) == 0 {
		return fmt.Errorf("the task needs %s, and this machine has none that nvidia-smi lists and CUDA_VISIBLE_DEVICES allows", wanted)
	}
	suitable := l.suitable(request)
	if len(suitable) < request.GPUs {
		var names []string
		for _, gpu := range l.gpus {
			names = append(names, gpu.Name)
		}
		return fmt.Errorf("the task needs %s, and this machine has %s: %q", wanted, plaintext.Count(len(l.gpus), "GPU"), names)
	}
	for _, node := range l.devices(suitable).Nodes {
		if _, err := os.Stat(node); err != nil {
			return fmt.Errorf("a device file that CUDA needs is missing (`nvidia-modprobe -u -c 0` makes nvidia-uvm): %w", err)
		}
	}
	return nil
}

func (r Request) accepts(gpu GPU) bool {
	return len(r.Types) == 0 || slices.ContainsFunc(r.Types, func(kind string) bool { return matches(gpu.Name, kind) })
}

func (l *Local) suitable(request Request) []GPU {
	return slices.DeleteFunc(slices.Clone(l.gpus), func(gpu GPU) bool { return !request.accepts(gpu) })
}

// Acquire serves requests in the order they came: none takes a device that an
// earlier one could use.
func (l *Local) Acquire(ctx context.Context, request Request, meter *budget.Meter) (*Lease, error) {
	if err := l.Check(request); err != nil {
		return nil, err
	}
	if request.GPUs == 0 {
		return &Lease{}, nil
	}
	gpus, locks, err := l.await(ctx, &request, meter)
	if err != nil {
		return nil, err
	}
	endCharge := func() {}
	if meter != nil {
		endCharge = meter.Hold(rateOf(gpus))
	}
	release := func() {
		endCharge()
		l.update(func() {
			unlockAll(locks)
			for _, gpu := range gpus {
				delete(l.held, gpu.UUID)
			}
		})
	}
	return &Lease{GPUs: slices.Clone(gpus), Devices: l.devices(gpus), release: release}, nil
}

// await queues a request and waits, with the meter paused, until it has its devices and their locks.
func (l *Local) await(ctx context.Context, request *Request, meter *budget.Meter) ([]GPU, []*disk.Lock, error) {
	l.update(func() { l.queue = append(l.queue, request) })
	defer l.update(func() { l.queue = slices.DeleteFunc(l.queue, func(r *Request) bool { return r == request }) })
	if meter != nil {
		defer meter.Pause()()
	}
	for ctx.Err() == nil {
		l.mu.Lock()
		gpus, locks, err := l.take(request)
		changed := l.changed
		l.mu.Unlock()
		if gpus != nil || err != nil {
			return gpus, locks, err
		}
		select {
		case <-changed:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
	return nil, nil, ctx.Err()
}

// take takes all the devices of a queued request or none, so that two processes
// cannot each hold half of what both need.
func (l *Local) take(request *Request) (gpus []GPU, locks []*disk.Lock, err error) {
	earlier := l.queue[:slices.Index(l.queue, request)]
	for _, gpu := range l.suitable(*request) {
		if l.held[gpu.UUID] || slices.ContainsFunc(earlier, func(r *Request) bool { return r.accepts(gpu) }) {
			continue
		}
		var lock *disk.Lock
		if lock, err = tryLock(l.lockDir, gpu); err != nil {
			break
		}
		if lock == nil {
			continue
		}
		gpus = append(gpus, gpu)
		locks = append(locks, lock)
		if len(gpus) == request.GPUs {
			for _, gpu := range gpus {
				l.held[gpu.UUID] = true
			}
			return gpus, locks, nil
		}
	}
	unlockAll(locks)
	return nil, nil, err
}

// update changes the pool under its mutex, and wakes the requests that are waiting.
func (l *Local) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

// devices returns the device files and variables that give a sandbox these GPUs.
func (l *Local) devices(gpus []GPU) sandbox.Devices {
	nodes := []string{filepath.Join(l.devDir, "nvidiactl"), filepath.Join(l.devDir, "nvidia-uvm")}
	tools := filepath.Join(l.devDir, "nvidia-uvm-tools")
	if _, err := os.Stat(tools); err == nil {
		nodes = append(nodes, tools)
	}
	var uuids []string
	for _, gpu := range gpus {
		nodes = append(nodes, filepath.Join(l.devDir, "nvidia"+strconv.Itoa(gpu.Minor)))
		uuids = append(uuids, gpu.UUID)
	}
	// By UUID, because indexes are counted anew among the devices that a process can open.
	return sandbox.Devices{Nodes: nodes, Env: []string{"CUDA_VISIBLE_DEVICES=" + strings.Join(uuids, ",")}}
}
