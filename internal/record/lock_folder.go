package record

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reprise-eval/reprise/internal/disk"
)

// LockFolder creates a folder and locks it, so that no other process works in it until unlock is called.
// On a file system that has no locks, it succeeds without one.
func LockFolder(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock, err := disk.TryLock(filepath.Join(dir, ".lock"), disk.LockOptions{Flag: os.O_RDWR | os.O_CREATE, Perm: 0o644})
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("another reprise is working on %s; wait for it to end", dir)
	}
	if err != nil && !errors.Is(err, disk.ErrNoLocks) {
		return nil, err
	}
	return lock.Unlock, nil
}
