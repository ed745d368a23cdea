package evidence

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func syncFileSystem(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return os.NewSyscallError("syncfs "+dir, unix.Syncfs(int(f.Fd())))
}

// renameNew renames a file unless the new name is taken.
func renameNew(from, to string) error {
	switch err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE); {
	case err == nil:
		return nil
	case errors.Is(err, unix.EINVAL), errors.Is(err, errors.ErrUnsupported):
		return linkNew(from, to)
	default:
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
}

func changeTime(stat *syscall.Stat_t) *syscall.Timespec { return &stat.Ctim }

// watchMappings reports whether the next write to a file through a memory map will move its ctime.
// Only a write to a clean page does, so it sends the dirty ones on their way, without waiting for them.
func watchMappings(f *os.File) bool {
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &system) != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC: // none has pages of its own to clean
		return false
	}
	return unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE) == nil
}
