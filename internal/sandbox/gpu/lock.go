package gpu

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
)

// tryLock takes the lock that all reprise processes on the machine share for a
// device, or returns nil if another has it. The kernel frees it if we die.
func tryLock(dir string, gpu GPU) (*os.File, error) {
	lock, err := openShared(filepath.Join(dir, "reprise-"+url.PathEscape(gpu.UUID)+".lock"))
	if err == nil {
		if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return lock, nil
		}
		_ = lock.Close()
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, fmt.Errorf("lock GPU %d against other runs of reprise: %w", gpu.Index, err)
}

// openShared opens or makes a file that any user can lock. In a folder like /tmp
// the kernel refuses O_CREAT on a file that someone else made.
func openShared(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if errors.Is(err, fs.ErrExist) {
		return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	}
	if err == nil {
		_ = f.Chmod(0o444) // undoes the umask, which matters only to other users
	}
	return f, err
}

// unlockAll unlocks before closing, because a fork of this process may briefly hold a copy.
func unlockAll(locks []*os.File) {
	for _, lock := range locks {
		_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
		_ = lock.Close()
	}
}
