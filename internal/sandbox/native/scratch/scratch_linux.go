package scratch

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/disk"
)

// prefix names this machine, because a lock says nothing to another one that shares the folder.
var prefix = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("reprise-sandbox-%08x-", crc32.ChecksumIEEE([]byte(host)))
})

// A Dir is a folder that Sweep leaves alone until it is released.
type Dir struct {
	Path string
	lock *disk.Lock
}

// Make makes a private folder in parent.
func Make(parent string) (*Dir, error) {
	for {
		path, err := os.MkdirTemp(parent, prefix())
		if err != nil {
			return nil, err
		}
		dir, err := claim(path)
		if err == nil {
			return dir, nil
		}
		sweptMeanwhile := errors.Is(err, fs.ErrNotExist) || errors.Is(err, disk.ErrLocked)
		if !sweptMeanwhile {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), os.Remove(path))
		}
	}
}

// claim locks a folder of this user's.
func claim(path string) (*Dir, error) {
	lock, err := disk.TryLock(path, disk.LockOptions{Flag: os.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW})
	if err != nil {
		return nil, err
	}
	// A sweep may have removed the folder between its opening and its locking.
	info, err := os.Lstat(path)
	if err == nil && !isOurs(info) {
		err = errors.New("its file system gave it to another user")
	}
	if err != nil {
		lock.Unlock()
		return nil, err
	}
	return &Dir{path, lock}, nil
}

func isOurs(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// Release removes the folder with the given function and drops the lock.
func (d *Dir) Release(remove func(path string) error) error {
	defer d.lock.Unlock()
	return remove(d.Path)
}

// Sweep removes the folders in parent that this user's dead processes left.
// What cannot be removed stays for the next sweep.
func Sweep(parent string, remove func(path string) error) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix()) {
			continue
		}
		if info, err := entry.Info(); err != nil || !isOurs(info) {
			continue
		}
		if dir, err := claim(filepath.Join(parent, entry.Name())); err == nil {
			_ = dir.Release(remove)
		}
	}
}

// maxDepth bounds the folders that RemoveTree has open at once.
const maxDepth = 64

// RemoveTree removes a folder that nothing is writing to, whatever the
// permissions and the depth of what is inside. It follows no link.
func RemoveTree(path string) error {
	r := &remover{top: path}
	err := r.remove(unix.AT_FDCWD, path, 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}

type remover struct {
	top    string
	lifted int
}

func (r *remover) remove(parent int, name string, depth int) error {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if err := unix.Fchmodat(parent, name, 0o700, 0); err != nil {
		return err
	}
	if depth > maxDepth {
		// Lift it to the top, which is read until it is empty.
		r.lifted++
		return unix.Renameat(parent, name, unix.AT_FDCWD, filepath.Join(r.top, "deep"+strconv.Itoa(os.Getpid())+"-"+strconv.Itoa(r.lifted)))
	}
	for {
		fd, err := unix.Openat(parent, name, flags, 0)
		if err != nil {
			return err
		}
		dir := os.NewFile(uintptr(fd), name)
		lifted := r.lifted
		if err := errors.Join(r.empty(dir, fd, depth), dir.Close()); err != nil {
			return err
		}
		if depth > 0 || lifted == r.lifted {
			return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
		}
	}
}

func (r *remover) empty(dir *os.File, fd, depth int) error {
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, name := range names {
		err := unix.Unlinkat(fd, name, 0)
		if errors.Is(err, unix.EISDIR) {
			err = r.remove(fd, name, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
