package pid1

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// restrictions are the flags that a mount can gain here. Each has the same value
// in mount(2), statfs(2) and mount_setattr(2).
const restrictions = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func openPath(name string) (int, error) { return unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0) }

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// realPath follows every link in a name.
func realPath(name string) (string, error) {
	fd, err := openPath(name)
	if err != nil {
		return "", err
	}
	defer CloseAll(fd)
	return os.Readlink(fdPath(fd))
}

// bind shows source, and all that is mounted inside it, at target.
func bind(source, target string, flags uintptr) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || flags == 0 {
		return err
	}
	return restrict(target, flags)
}

// restrict adds restrictions to a mount and to all those inside it.
func restrict(name string, flags uintptr) error {
	err := unix.MountSetattr(unix.AT_FDCWD, name, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: uint64(flags)})
	if !errors.Is(err, unix.ENOSYS) {
		return err
	}
	// Before Linux 5.12 they have to be changed one at a time.
	dir, err := unix.Getwd()
	if err != nil {
		return err
	}
	mounts, err := Mounted()
	if err != nil {
		return err
	}
	for _, m := range mounts {
		if strings.HasPrefix(m.Point, path.Join(dir, name)+"/") {
			// What we cannot reach, commands cannot.
			if err := remount(m.Point, flags); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EACCES) {
				return err
			}
		}
	}
	return remount(name, flags)
}

// remount adds restrictions to one mount. It must repeat those that the mount
// already has, because the kernel refuses to lift the host's.
func remount(name string, flags uintptr) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(name, &stat); err != nil {
		return err
	}
	return unix.Mount("", name, "", unix.MS_REMOUNT|unix.MS_BIND|flags|uintptr(stat.Flags)&restrictions, "")
}

// openLineage opens a file and each folder above it, nearest first, as far as they exist.
func openLineage(name string) (fds []int, err error) {
	for ; ; name = path.Dir(name) {
		switch fd, err := openPath(name); {
		case err == nil:
			fds = append(fds, fd)
		case !errors.Is(err, unix.ENOENT):
			return nil, err
		}
		if name == "/" {
			return fds, nil
		}
	}
}

// restrictHolder adds restrictions to the mount that a file is on, given its lineage.
func restrictHolder(lineage []int, flags uintptr) (err error) {
	for _, fd := range lineage {
		err = remount(fdPath(fd), flags)
		if notMountPoint := errors.Is(err, unix.EINVAL); !notMountPoint {
			break
		}
	}
	return err
}

// MountInfo is one line of /proc/self/mountinfo.
type MountInfo struct {
	// Root is the folder of the file system that shows at Point.
	Root, Point string
	Type        string
	Options     []string
}

// Mounted lists this process's mounts.
func Mounted() ([]MountInfo, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	var mounts []MountInfo
	for line := range strings.Lines(string(table)) {
		before, after, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		place := strings.Split(before, " ")
		system := strings.Split(after, " ")
		if len(place) > 4 && len(system) > 2 {
			mounts = append(mounts, MountInfo{unescape(place[3]), unescape(place[4]), system[0], strings.Split(system[2], ",")})
		}
	}
	return mounts, nil
}
