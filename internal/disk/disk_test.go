package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlySharedLocksGoTogether(t *testing.T) {
	for _, c := range []struct {
		firstShared, secondShared bool
		want                      error
	}{{true, true, nil}, {true, false, ErrLocked}, {false, true, ErrLocked}, {false, false, ErrLocked}} {
		name := filepath.Join(t.TempDir(), "lock")
		first, err := TryLock(name, LockOptions{Shared: c.firstShared, Flag: os.O_RDWR | os.O_CREATE, Perm: 0o600})
		if err != nil {
			t.Fatal(err)
		}
		second, err := TryLock(name, LockOptions{Shared: c.secondShared})
		if !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
		first.Unlock()
		second.Unlock()
		if _, err := TryLock(name, LockOptions{}); err != nil {
			t.Errorf("%+v: after unlocking: %v", c, err)
		}
	}
}

func TestAMissingFileIsNotTakenForAFileSystemWithoutLocks(t *testing.T) {
	_, err := TryLock(filepath.Join(t.TempDir(), "absent"), LockOptions{})
	if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNoLocks) {
		t.Errorf("got %v", err)
	}
}

func TestWaitingEndsWithTheHolderOrTheContext(t *testing.T) {
	dir := t.TempDir()
	held, err := TryLock(dir, LockOptions{})
	if err != nil {
		t.Fatal(err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := WaitLock(cancelled, dir, LockOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	go held.Unlock()
	if _, err := WaitLock(t.Context(), dir, LockOptions{}); err != nil {
		t.Error(err)
	}
}

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	name := filepath.Join(t.TempDir(), "new-folder", "file")
	if err := WriteFile(name, strings.NewReader("old"), WriteOptions{}); err != nil {
		t.Fatal(err)
	}
	broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := WriteFile(name, broken, WriteOptions{}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	content, _ := os.ReadFile(name)
	entries, _ := os.ReadDir(filepath.Dir(name))
	if string(content) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %q, and its folder %v", content, entries)
	}
}
