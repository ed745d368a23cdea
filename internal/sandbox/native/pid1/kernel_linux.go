package pid1

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// inert are the flags of a mount from which nothing can be run and no device opened.
const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// mountKernel makes /proc, /dev and /sys.
func (b *builder) mountKernel(config Config) error {
	parts := []struct {
		path  string
		mount func(string, Config) error
	}{{"/proc", b.mountProc}, {"/dev", b.mountDev}, {"/sys", b.mountSys}}
	for _, part := range parts {
		dir, err := b.place(part.path, true)
		if err == nil {
			err = part.mount(dir, config)
		}
		if err != nil {
			return fmt.Errorf("mount %s: %w", part.path, err)
		}
	}
	return nil
}

// mountProc mounts a new /proc, with the kernel's settings read-only and its secrets hidden.
func (b *builder) mountProc(dir string, config Config) error {
	if err := unix.Mount("proc", dir, "proc", inert, ""); err != nil {
		return forbiddenError{err}
	}
	readOnly := []string{"sys"}
	hidden := []string{"keys", "cmdline"}
	if config.HostRoot {
		// The kernel's settings are guarded only by their owner, who is now the command.
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		readOnly = nil
		for _, entry := range entries {
			info, err := entry.Info()
			_, notProcess := strconv.Atoi(entry.Name())
			switch {
			case err != nil:
				return err
			case notProcess == nil || entry.Type() == fs.ModeSymlink:
			case info.Mode()&0o004 == 0:
				hidden = append(hidden, entry.Name())
			default:
				readOnly = append(readOnly, entry.Name())
			}
		}
	}
	for _, name := range readOnly {
		if err := bind(dir+"/"+name, dir+"/"+name, unix.MS_RDONLY); err != nil {
			return err
		}
	}
	for _, name := range hidden {
		if err := b.cover(dir + "/" + name); err != nil {
			return err
		}
	}
	return nil
}

// mountDev makes a /dev that has only the harmless devices, terminals and shared memory.
func (b *builder) mountDev(dir string, config Config) error {
	if err := b.mountEmpty(dir); err != nil {
		return err
	}
	var err error
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		err = errors.Join(err, b.mount(Mount{Source: "/dev/" + name, Target: "/dev/" + name, Access: Device}))
	}
	links := map[string]string{"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx"}
	for name, target := range links {
		err = errors.Join(err, os.Symlink(target, dir+"/"+name))
	}
	return errors.Join(err,
		create(dir+"/pts", true),
		unix.Mount("devpts", dir+"/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=256"),
		create(dir+"/shm", true),
		unix.Mount("shm", dir+"/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("mode=1777,size=%dm", config.SharedMemoryMB)),
	)
}

// mountSys shows the hardware, which numerical libraries and CUDA read.
func (b *builder) mountSys(dir string, config Config) error {
	if unix.Mount("sysfs", dir, "sysfs", inert|unix.MS_RDONLY, "") == nil {
		return b.cover(dir + "/firmware")
	}
	// A new sysfs is refused where part of the host's is covered. Show what is needed of that one.
	parts := []string{"/sys/devices/system"}
	if slices.ContainsFunc(config.Mounts, func(m Mount) bool { return m.Access == Device }) {
		parts = []string{"/sys/devices", "/sys/bus", "/sys/module"}
	}
	err := b.mountEmpty(dir)
	for _, part := range parts {
		if err == nil && isDir(part) {
			err = b.mount(Mount{Source: part, Target: part})
		}
	}
	return err
}
