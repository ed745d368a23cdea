package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/reprise-eval/reprise/internal/disk"
)

// contentFile, in the entry of a File, holds its bytes.
const contentFile = "content"

// A File is an entry that holds one download. Others can read it while it grows, and a fill that was cut short is continued.
// It holds no lock between uses, since a process may use thousands: a file that is open outlives its removal.
type File struct{ dir string }

// FileAt returns the entry kind/name, which need not exist.
func FileAt(kind, name string) (File, error) {
	root, err := Dir()
	if err != nil {
		return File{}, err
	}
	return File{filepath.Join(root, kind, name)}, os.MkdirAll(filepath.Join(root, kind), 0o755)
}

// Open opens the file if it is complete, and records the time of this use.
func (f File) Open() (*os.File, error) {
	file, err := os.Open(filepath.Join(f.dir, contentFile))
	if err == nil {
		_ = os.Chtimes(beside(f.dir, usePrefix), time.Now(), time.Now()) // only its owner may
	}
	return file, err
}

// OpenPartial opens what a fill, in any process, has written so far. Nobody has checked those bytes yet.
func (f File) OpenPartial() (*os.File, error) {
	return os.Open(filepath.Join(f.partial(), contentFile))
}

func (f File) partial() string { return beside(f.dir, disk.PartialPrefix) + ".download" }

// Fill returns once the file is complete. If it is not, one caller's fill is given the path to write, which may hold
// what an earlier fill left. Other callers, in any process, wait, and one takes over if it fails. It needs a file system with locks.
func (f File) Fill(ctx context.Context, about string, fill func(path string) error) error {
	using, err := disk.WaitLock(ctx, beside(f.dir, usePrefix), shared)
	if err != nil {
		return err
	}
	defer using.Unlock()
	filling, err := disk.WaitLock(ctx, beside(f.dir, fillPrefix), exclusive)
	if err != nil {
		return err
	}
	defer filling.Unlock()
	if _, err := os.Stat(f.dir); err == nil {
		return nil
	}
	// What is fetched with a login is not for the other users of a machine.
	if err := errors.Join(os.MkdirAll(f.partial(), 0o700), Describe(f.partial(), about)); err != nil {
		return err
	}
	if err := fill(filepath.Join(f.partial(), contentFile)); err != nil {
		return err
	}
	return os.Rename(f.partial(), f.dir)
}

// Room returns the free bytes of the disk that would hold the file, or 0 if that cannot be told.
func (f File) Room() int64 {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(filepath.Dir(f.dir), &stat); err != nil {
		return 0
	}
	return int64(stat.Bavail) * int64(stat.Bsize)
}
