package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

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

// A remover empties a tree. Folders deeper than maxDepth are moved to the top, and lifted counts those.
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
