package pid1

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// chmodOnAMD64 is the number of chmod, which arm64 does not have.
const chmodOnAMD64 = 90

// A modeChange is a command's call of the chmod family that would make a set-user-ID file.
//
// In a writable mount such a file would run, on the host, as whoever runs reprise. In the image it is harmless, and
// packages need it. The first process makes the call itself, since the command could swap the file after any check.
type modeChange struct {
	dir int32
	// name is the address of the path, or zero if dir is the file itself.
	name  uint64
	mode  uint32
	flags uint64
}

// asModeChange reports whether a notification is of the chmod family.
func asModeChange(n notification) (modeChange, bool) {
	switch {
	case n.call == unix.SYS_FCHMOD:
		return modeChange{dir: int32(n.args[0]), mode: uint32(n.args[1])}, true
	case n.call == unix.SYS_FCHMODAT:
		return modeChange{dir: int32(n.args[0]), name: n.args[1], mode: uint32(n.args[2])}, true
	case n.call == unix.SYS_FCHMODAT2:
		return modeChange{dir: int32(n.args[0]), name: n.args[1], mode: uint32(n.args[2]), flags: n.args[3]}, true
	case n.call == chmodOnAMD64 && runtime.GOARCH == "amd64":
		return modeChange{dir: unix.AT_FDCWD, name: n.args[0], mode: uint32(n.args[1])}, true
	}
	return modeChange{}, false
}

// answer makes the change with the caller's ids, and returns the call's result.
func (c modeChange) answer(listener int, n notification, buffer []byte) response {
	err := c.perform(listener, n, buffer)
	if err == nil {
		return response{id: n.id}
	}
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		errno = unix.EPERM
	}
	return response{id: n.id, errno: -int32(errno)}
}

func (c modeChange) perform(listener int, n notification, buffer []byte) error {
	pid := int(n.pid)
	var name string
	if c.name != 0 {
		var ok bool
		if name, ok = readString(pid, uintptr(c.name), buffer); !ok {
			return unix.EFAULT
		}
		if name == "" && c.flags&unix.AT_EMPTY_PATH == 0 {
			return unix.ENOENT
		}
	}
	path := asSeenBy(pid, int(c.dir), name)
	if path == name { // the caller may have another root
		path = "/proc/" + strconv.Itoa(pid) + "/root" + name
	}
	flags := unix.O_PATH | unix.O_CLOEXEC
	if name != "" && c.flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		flags |= unix.O_NOFOLLOW
	}
	uid, gid, err := fileIDsOf(pid)
	if err != nil {
		return err
	}
	// The ids are the caller's only if it is still waiting, and its number has not gone to another process.
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_ID_VALID, uintptr(unsafe.Pointer(&n.id)))
	if errno != 0 {
		return errno
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread and its ids end with the goroutine
		if err := errors.Join(unix.Setfsgid(gid), unix.Setfsuid(uid)); err != nil {
			done <- err
			return
		}
		done <- chmodInImage(path, flags, c.mode)
	}()
	return <-done
}

// chmodInImage changes a file's mode if the file is on the root's own mount, whose changes are thrown away.
func chmodInImage(path string, flags int, mode uint32) error {
	fd, err := unix.Open(path, flags, 0)
	if err != nil {
		return err
	}
	defer CloseAll(fd)
	file, err := statOf(fd)
	if err != nil {
		return err
	}
	var root unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, "/", 0, unix.STATX_MNT_ID, &root); err != nil {
		return err
	}
	if root.Mask&unix.STATX_MNT_ID == 0 || file.Mnt_id != root.Mnt_id {
		return unix.EPERM
	}
	return unix.Chmod(fdPath(fd), mode)
}

// fileIDsOf returns the ids with which a process uses files.
func fileIDsOf(pid int) (uid, gid int, err error) {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	if err != nil {
		return 0, 0, err
	}
	_, ids, _ := strings.Cut(string(status), "\nUid:")
	var other int
	_, err = fmt.Sscanf(ids, "%d %d %d %d\nGid: %d %d %d %d", &other, &other, &other, &uid, &other, &other, &other, &gid)
	return uid, gid, err
}
