// Package lease lets processes on any number of machines work on one job through
// a folder that they share. It relies only on what network file systems do
// atomically, and on file locks only within one machine. docs/resume.md has the rules.
package lease

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/disk"
)

// The reasons for which a holder must stop working.
var (
	ErrLost      = errors.New("this process was silent for so long that another took over its trials")
	ErrCancelled = errors.New("the job was cancelled")
)

// A Holder registers this process as working on a job, and takes leases for it. It is safe for concurrent use.
type Holder struct {
	folder
	id      string
	lock    *disk.Lock // nil if the file system has no locks
	expiry  time.Duration
	stopped context.Context
	stop    context.CancelCauseFunc
	left    chan struct{}
	beating sync.WaitGroup

	mu sync.Mutex
	// renewed is the time of the last heartbeat, and stalled the last time at which one was found to be overdue.
	// They have no monotonic reading, which would hide the time that a laptop slept.
	renewed, stalled time.Time
	lost             bool
	// doing holds the activities by lease. published is cleared when it changes.
	doing     map[string]Activity
	published bool
}

// Join registers this process in dir until Leave. If alone is set, it fails with a *Busy
// when any other process is there, and keeps others from joining.
func Join(dir string, alone bool) (*Holder, error) {
	h := &Holder{
		folder:    folder(dir),
		id:        strings.ToLower(rand.Text()[:12]),
		expiry:    Expiry(),
		doing:     map[string]Activity{},
		published: true,
		left:      make(chan struct{}),
	}
	if err := h.register(alone); err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", dir, err)
	}
	h.stopped, h.stop = context.WithCancelCause(context.Background())
	h.beating.Go(h.heartbeat)
	for _, other := range h.Others() {
		if alone || other.Alone {
			h.Leave()
			return nil, &Busy{other}
		}
	}
	return h, nil
}

// Busy is the error for a job that cannot be joined because of another process.
type Busy struct{ By Process }

func (b *Busy) Error() string { return b.By.String() + " is working on it" }

// register creates the holder's folder. It is filled under another name, so that nobody sees it incomplete.
func (h *Holder) register(alone bool) (err error) {
	draft := h.path(processesFolder, "."+h.id)
	if err := os.MkdirAll(draft, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	h.lock, err = disk.TryLock(filepath.Join(draft, aliveFile), disk.LockOptions{Flag: os.O_RDWR | os.O_CREATE, Perm: 0o666})
	if err != nil && !errors.Is(err, disk.ErrNoLocks) {
		return err
	}
	host, _ := os.Hostname()
	self := Process{
		ID: h.id, Host: host, PID: os.Getpid(), SlurmJob: os.Getenv("SLURM_JOB_ID"), Since: time.Now().UTC(), Alone: alone,
		ExpirySeconds: h.expiry.Seconds(),
	}
	if h.lock != nil {
		self.Kernel = Kernel()
	}
	data, _ := json.Marshal(self)
	if err := os.WriteFile(filepath.Join(draft, identityFile), data, 0o644); err != nil {
		h.lock.Unlock()
		return err
	}
	if err := os.Rename(draft, h.own()); err != nil {
		h.lock.Unlock()
		return err
	}
	h.renewed = time.Now().Round(0)
	return nil
}

// ID names the holder among all that ever worked on the job.
func (h *Holder) ID() string { return h.id }

// own returns a path in the holder's own folder.
func (h *Holder) own(elements ...string) string {
	return h.path(processesFolder, h.id, filepath.Join(elements...))
}

// interval is the time between heartbeats.
func (h *Holder) interval() time.Duration { return min(h.expiry/10, 2*time.Second) }

// heartbeat renews the holder, looks for a cancellation and publishes its activities, until it leaves or is lost.
func (h *Holder) heartbeat() {
	ticks := time.Tick(h.interval())
	for {
		select {
		case <-h.left:
			return
		case <-ticks:
		}
		if h.renew() != nil {
			return
		}
		if _, err := os.Lstat(h.own(cancelFile)); err == nil {
			h.stop(ErrCancelled)
		}
		h.publishActivities()
	}
}

// renew sets the time of the holder's alive file by the file server's clock. It returns ErrLost if another
// process has removed that file, or if renewals have failed for half the expiry.
func (h *Holder) renew() error {
	began := time.Now().Round(0)
	err := unix.Utimes(h.own(aliveFile), nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.renewed) > h.expiry/2 {
		h.stalled = time.Now().Round(0)
	}
	if err == nil {
		h.renewed = began
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) || time.Since(h.renewed) > h.expiry/2 {
		h.lost = true
		h.stop(ErrLost)
	}
	if h.lost {
		return ErrLost
	}
	return nil
}

// Check returns ErrLost if the holder's leases may have gone to another. Call it before each write that they guard.
func (h *Holder) Check() error {
	h.mu.Lock()
	fresh := !h.lost && time.Since(h.renewed) < 2*h.interval()
	h.mu.Unlock()
	if fresh {
		return nil
	}
	return h.renew()
}

// Watch returns a context that ends, with ErrLost or ErrCancelled as its cause, when the holder must stop.
func (h *Holder) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(h.stopped, func() { cancel(context.Cause(h.stopped)) })
	return ctx, func() {
		unhook()
		cancel(nil)
	}
}

// DeclareGrading publishes this process's grading options, and fails if a living process has published different ones.
func (h *Holder) DeclareGrading(grading string) error {
	if err := h.publish(gradingFile, []byte(grading)); err != nil {
		return err
	}
	for _, other := range h.Others() {
		if theirs, err := os.ReadFile(h.path(processesFolder, other.ID, gradingFile)); err == nil && string(theirs) != grading {
			return fmt.Errorf("%s is grading it with %s", other, theirs)
		}
	}
	return nil
}

// Others lists the other processes that are alive.
func (h *Holder) Others() (alive []Process) {
	for _, id := range h.ids() {
		if p, ok := h.lives(id); ok && id != h.id {
			alive = append(alive, p)
		}
	}
	return alive
}

// lives reports whether a process is alive. It removes the alive file of a dead one,
// so that a process that was only slow learns that it has lost its leases.
func (h *Holder) lives(id string) (Process, bool) {
	h.mu.Lock()
	// When the file server was away, the others could not renew either.
	lenient := time.Since(h.renewed) > h.expiry/2 || time.Since(h.stalled) < h.expiry/2
	h.mu.Unlock()
	var now time.Time
	if info, err := os.Stat(h.own(aliveFile)); err == nil && !lenient {
		now = info.ModTime()
	}
	p, alive := h.inspect(id, now)
	if !alive {
		err := os.Remove(h.path(processesFolder, id, aliveFile))
		alive = err != nil && !errors.Is(err, fs.ErrNotExist)
	}
	return p, alive
}

// Leave unregisters the holder. The last process to leave removes the folders of those that have ended.
func (h *Holder) Leave() {
	close(h.left)
	h.beating.Wait()
	last := len(h.Others()) == 0
	h.lock.Unlock()
	_ = os.Remove(h.own(aliveFile))
	if last {
		h.sweep(h.expiry)
	}
}

// publish replaces one of the holder's files atomically. It fails if the holder was taken for dead and its folder removed.
func (h *Holder) publish(name string, data []byte) error {
	if _, err := os.Stat(h.own()); err != nil { // WriteFile would make the folder again
		return err
	}
	return disk.WriteFile(h.own(name), bytes.NewReader(data), disk.WriteOptions{NoSync: true})
}
