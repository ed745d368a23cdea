package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const (
	// minRoom is the free space below which a disk counts as full. It is more than small clean-ups free.
	minRoom = 8 << 20
	// roomProbe is the size of the file that tests a quota, which free space does not show.
	roomProbe = 128 << 10
)

var zeros [roomProbe]byte

// IsNoRoom reports whether an error was caused by a full disk or quota.
func IsNoRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// NoteFault makes every later CheckRoom fail if err was caused by a full disk. A trial that stops frees space, and the
// others must still learn that their commands may have failed for lack of it.
func (j *Job) NoteFault(err error) {
	if IsNoRoom(err) {
		j.noRoom.CompareAndSwap(nil, &err)
	}
}

// CheckRoom returns an error if dir, a folder of the job, has no free space, or if this process has found the job's disk full before.
func (j *Job) CheckRoom(dir string) error {
	err := probeRoom(dir)
	j.NoteFault(err)
	if j.noRoom.Load() != nil {
		err = *j.noRoom.Load()
	}
	if err != nil {
		return fmt.Errorf("the job folder has no room left: %w", err)
	}
	return nil
}

// CheckRoomFor returns an error if nothing could be written in a folder that may not exist yet.
func CheckRoomFor(dir string) error {
	for {
		if _, err := os.Stat(dir); err == nil || dir == filepath.Dir(dir) {
			return probeRoom(dir)
		}
		dir = filepath.Dir(dir)
	}
}

// probeRoom checks the free space in dir, and then writes a file there to test the quota.
func probeRoom(dir string) error {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) == nil && disk.Blocks > 0 { // some file systems give no sizes
		free := disk.Bavail
		if os.Geteuid() == 0 {
			free = disk.Bfree
		}
		if free*uint64(disk.Bsize) < minRoom {
			return syscall.ENOSPC
		}
	}
	probe, err := os.CreateTemp(dir, "room")
	if err != nil {
		return err
	}
	defer os.Remove(probe.Name())
	_, err = probe.Write(zeros[:])
	return cmp.Or(err, probe.Close())
}
