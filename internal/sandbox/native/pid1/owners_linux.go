package pid1

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// SetIn gives the file below root its owner and mode.
func (o Owner) SetIn(root string) error {
	name := path.Join(root, o.Path)
	if err := os.Lchown(name, o.UID, o.GID); err != nil {
		return err
	}
	if info, err := os.Lstat(name); err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	return os.NewSyscallError("chmod", unix.Chmod(name, o.Mode))
}

// tryOtherOwner finds out whether the files in a folder can be given to a user other than root.
func tryOtherOwner(dir string) error {
	f, err := os.CreateTemp(dir, ".owner")
	if err != nil {
		return err
	}
	if err = f.Chown(1, 1); err != nil {
		err = fmt.Errorf("its file system refuses files of the sandbox's other users, as NFS and Lustre do; "+
			"keep the job's folder on a local disk: %w", errors.Unwrap(err))
	}
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}

// HandBack gives to root, who is the host's user, what other users own in a file or folder that nothing is writing to.
func HandBack(top int) error {
	return walk(top, func(fd int, stat *unix.Statx_t) error {
		if stat.Uid == 0 && stat.Gid == 0 {
			return nil
		}
		return grant(fd, stat, 0, 0o700)
	})
}

// share is HandBack for a sandbox that goes on: files keep their owners, and root's group gets to read and remove them.
func share(top int) error {
	return walk(top, func(fd int, stat *unix.Statx_t) error {
		if stat.Uid == 0 {
			return nil
		}
		return grant(fd, stat, -1, 0o070)
	})
}

// grant gives a file to uid and to root's group. It adds the permissions in bits, but makes no plain file executable.
func grant(fd int, stat *unix.Statx_t, uid int, bits uint32) error {
	err := unix.Fchownat(fd, "", uid, 0, unix.AT_EMPTY_PATH)
	mode := uint32(stat.Mode)
	switch {
	case errors.Is(err, unix.EPERM): // it belongs to someone who is not in the sandbox
		return nil
	case err != nil || mode&unix.S_IFMT == unix.S_IFLNK:
		return err
	case mode&unix.S_IFMT == unix.S_IFDIR:
		return unix.Chmod(fdPath(fd), mode&0o7777|bits)
	}
	return unix.Chmod(fdPath(fd), mode&0o777|bits&0o666)
}

// A walker visits a tree of any depth, with one folder open at a time. It follows no link, and enters no other mount.
type walker struct {
	at    int
	mount uint64
	visit func(fd int, stat *unix.Statx_t) error
}

func walk(top int, visit func(fd int, stat *unix.Statx_t) error) error {
	stat, err := statOf(top)
	if err != nil {
		return err
	}
	if err := visit(top, stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return err
	}
	w := &walker{mount: stat.Mnt_id, visit: visit}
	if w.at, err = unix.Openat(top, ".", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	defer func() { CloseAll(w.at) }()
	return w.folder()
}

// folder visits what is in the current folder, and returns there.
func (w *walker) folder() error {
	entries, err := os.ReadDir(fdPath(w.at))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.entry(entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) entry(name string) error {
	fd, err := unix.Openat(w.at, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	stat, err := statOf(fd)
	ours := err == nil && stat.Mnt_id == w.mount
	if ours {
		err = w.visit(fd, stat)
	}
	if err != nil || !ours || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		CloseAll(fd)
		return err
	}
	w.moveTo(fd)
	if err := w.folder(); err != nil {
		return err
	}
	parent, err := unix.Openat(w.at, "..", unix.O_PATH|unix.O_CLOEXEC, 0)
	w.moveTo(parent)
	return err
}

func (w *walker) moveTo(dir int) {
	CloseAll(w.at)
	w.at = dir
}

func statOf(fd int) (*unix.Statx_t, error) {
	stat := new(unix.Statx_t)
	return stat, unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, stat)
}
