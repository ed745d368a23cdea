package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/disk"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// Two lock files lie beside each entry, named by these prefixes.
const (
	// usePrefix names the lock that every user of the entry shares. Its modification time is that of the last use.
	usePrefix = ".use-"
	// fillPrefix names the lock that a process holds while it creates the entry.
	fillPrefix = ".fill-"
)

// inUse maps each entry that this process was given to its shared lock, which is held until the process ends.
var inUse sync.Map

// Entry is EntryContext for a fill that is short.
func Entry(kind, name string, fill func(dir string) error) (string, error) {
	return EntryContext(context.Background(), kind, name, fill)
}

// EntryContext returns the folder kind/name of the cache, which is safe from Prune while this
// process lives. If there is none, one caller's fill is given an empty folder, which takes
// that name only once it is complete. Other callers, in any process, wait for it.
func EntryContext(ctx context.Context, kind, name string, fill func(dir string) error) (string, error) {
	root, err := Dir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, kind, name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	useErr := use(ctx, dir)
	if _, err := os.Stat(dir); err == nil { // even in a cache that this user may only read
		return dir, nil
	} else if useErr != nil {
		return "", useErr
	}
	filling, err := waitLock(ctx, beside(dir, fillPrefix), exclusive)
	if err != nil {
		return "", err
	}
	defer filling.Unlock()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), disk.PartialPrefix+name+".")
	if err != nil {
		return "", err
	}
	defer func() { _ = evidence.RemoveAll(partial) }()
	if err := errors.Join(fill(partial), os.Chmod(partial, 0o755)); err != nil {
		return "", err
	}
	if err := os.Rename(partial, dir); err != nil {
		if _, other := os.Stat(dir); other != nil { // else a machine that does not see our lock got there first
			return "", err
		}
	}
	return dir, nil
}

// beside returns the path of one of an entry's lock files.
func beside(dir, prefix string) string {
	return filepath.Join(filepath.Dir(dir), prefix+filepath.Base(dir))
}

// entryOf returns the entry that an unfinished folder was to become. Any other path is returned as it is.
func entryOf(file string) string {
	name := filepath.Base(file)
	if rest, ok := strings.CutPrefix(name, disk.PartialPrefix); ok {
		name = strings.TrimSuffix(rest, filepath.Ext(rest))
	}
	return filepath.Join(filepath.Dir(file), name)
}

var (
	exclusive      = disk.LockOptions{Flag: os.O_RDWR | os.O_CREATE, Perm: 0o666}
	shared         = disk.LockOptions{Shared: true, Flag: os.O_RDWR | os.O_CREATE, Perm: 0o666}
	sharedReadOnly = disk.LockOptions{Shared: true, Flag: os.O_RDONLY}
)

// use marks an entry as in use until the process ends, and records the time.
func use(ctx context.Context, dir string) error {
	if _, held := inUse.Load(dir); held {
		return nil
	}
	name := beside(dir, usePrefix)
	lock, err := waitLock(ctx, name, shared)
	if err != nil {
		// The lock file may belong to another user, or the cache may be read-only.
		var readErr error
		lock, readErr = waitLock(ctx, name, sharedReadOnly)
		if readErr != nil {
			return err
		}
	}
	_ = os.Chtimes(name, time.Now(), time.Now()) // only its owner may
	if _, held := inUse.LoadOrStore(dir, lock); held {
		lock.Unlock()
	}
	return nil
}

// waitLock takes a lock. On a file system without locks it returns a nil lock, since renaming still keeps entries whole.
func waitLock(ctx context.Context, name string, o disk.LockOptions) (*disk.Lock, error) {
	lock, err := disk.WaitLock(ctx, name, o)
	if errors.Is(err, disk.ErrNoLocks) {
		return nil, nil
	}
	return lock, err
}
