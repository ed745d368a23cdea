package gpu

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/reprise-eval/reprise/internal/disk"
)

// tryLock takes the lock that all reprise processes on the machine share for a
// device, or returns nil if another has it. The kernel frees it if we die.
func tryLock(dir string, gpu GPU) (*disk.Lock, error) {
	lock, err := lockForAllUsers(filepath.Join(dir, "reprise-"+url.PathEscape(gpu.UUID)+".lock"))
	if errors.Is(err, disk.ErrLocked) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("lock GPU %d against other runs of reprise: %w", gpu.Index, err)
	}
	return lock, nil
}

// lockForAllUsers locks a file that any user can lock, and creates it if it is missing. Creating is a step
// of its own, because in a folder like /tmp the kernel refuses O_CREAT on a file that someone else made.
func lockForAllUsers(path string) (*disk.Lock, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o444)
	switch {
	case err == nil:
		_ = f.Chmod(0o444) // undoes the umask, which matters only to other users
		_ = f.Close()
	case !errors.Is(err, fs.ErrExist):
		return nil, err
	}
	return disk.TryLock(path, disk.LockOptions{Flag: os.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK})
}

func unlockAll(locks []*disk.Lock) {
	for _, lock := range locks {
		lock.Unlock()
	}
}
