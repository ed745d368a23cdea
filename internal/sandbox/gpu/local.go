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
	standIn         bool
	devDir, lockDir string
	// driver returns the mounts of the driver's files.
	driver func() []sandbox.Mount

	mu      sync.Mutex
	queue   []*Request
	held    map[string]bool // by UUID
	changed chan struct{}   // closed and replaced when the queue or held changes
}

var _ Pool = (*Local)(nil)

// standInDir returns the folder that REPRISE_DEV_DIR names, or "". It stands in for /dev, and also holds the locks.
func standInDir() string {
	dir := os.Getenv("REPRISE_DEV_DIR")
	if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
		return absolute
	}
	return dir
}

// NewLocal makes a pool of gpus.
func NewLocal(gpus []GPU) *Local {
	standIn := standInDir()
	return &Local{
		gpus:    slices.Clone(gpus),
		standIn: standIn != "",
		devDir:  cmp.Or(standIn, "/dev"),
		// Not TMPDIR, which differs between the users and jobs that must see each other's locks.
		lockDir: cmp.Or(standIn, "/tmp"),
		driver: sync.OnceValue(func() []sandbox.Mount {
			if len(gpus) == 0 {
				return nil
			}
			return findDriver(gpus[0].Driver)
		}),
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
	for _, node := range l.deviceFiles(suitable) {
		if _, err := os.Stat(node); err != nil {
			return fmt.Errorf("a device file that CUDA needs is missing (`nvidia-modprobe -u -c 0` makes nvidia-uvm): %w", err)
		}
	}
	return nil
}

// accepts reports whether the GPU can serve the request. Slices cannot work together, and one is not the card that it is cut from.
func (r Request) accepts(gpu GPU) bool {
	if gpu.isSlice() && r.GPUs > 1 {
		return false
	}
	isKind := func(kind string) bool { return matches(gpu.Name, kind) && (!gpu.isSlice() || matches(kind, "MIG")) }
	return len(r.Types) == 0 || slices.ContainsFunc(r.Types, isKind)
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
	free := func() {
		l.update(func() {
			unlockAll(locks)
			for _, gpu := range gpus {
				delete(l.held, gpu.UUID)
			}
		})
	}
	return newLease(l.node(gpus), meter, free), nil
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

// Describe returns all the GPUs of the pool.
func (l *Local) Describe() Node { return l.node(l.gpus) }

// node returns some of the GPUs, with the files and variables that give them to a sandbox.
func (l *Local) node(gpus []GPU) Node {
	devices := sandbox.Devices{Nodes: l.deviceFiles(gpus), Driver: l.driver()}
	// CUDA numbers from 0 the devices that it can open. Slices share one device file, so a slice is named.
	var visible []string
	for number, gpu := range gpus {
		devices.IDs = append(devices.IDs, gpu.UUID)
		if gpu.isSlice() {
			visible = append(visible, gpu.UUID)
		} else {
			visible = append(visible, strconv.Itoa(number))
		}
	}
	devices.Env = []string{"CUDA_VISIBLE_DEVICES=" + strings.Join(visible, ","), "CUDA_DEVICE_ORDER=PCI_BUS_ID"}
	hasCUDA := slices.ContainsFunc(devices.Driver, func(m sandbox.Mount) bool { return filepath.Base(m.Target) == cudaLibrary })
	return Node{GPUs: slices.Clone(gpus), Devices: devices, WithoutCUDA: l.standIn && !hasCUDA}
}

// deviceFiles lists the files through which the GPUs are used.
func (l *Local) deviceFiles(gpus []GPU) []string {
	files := []string{filepath.Join(l.devDir, "nvidiactl"), filepath.Join(l.devDir, "nvidia-uvm")}
	tools := filepath.Join(l.devDir, "nvidia-uvm-tools")
	if _, err := os.Stat(tools); err == nil {
		files = append(files, tools)
	}
	for _, gpu := range gpus {
		files = append(files, filepath.Join(l.devDir, "nvidia"+strconv.Itoa(gpu.Minor)))
		if gpu.isSlice() {
			for _, minor := range gpu.Capabilities {
				files = append(files, filepath.Join(l.devDir, "nvidia-caps", "nvidia-cap"+strconv.Itoa(minor)))
			}
		}
	}
	return files
}
