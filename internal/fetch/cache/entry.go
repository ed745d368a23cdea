package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// Beside each entry are its two locks. Users share the first, whose time is that of the last use; a filler has the second.
const (
	usePrefix, fillPrefix = ".use-", ".fill-"
	partialPrefix         = ".partial-"
)

// inUse holds this process's share of each entry that it was given, until it ends.
var inUse sync.Map

// Entry is EntryContext for a fill that is short.
func Entry(kind, name string, fill func(dir string) error) (string, error) {
	return EntryContext(context.Background(), kind, name, fill)
}

// EntryContext returns the folder kind/name of the cache, which is safe from Prune while this
// process lives. If there is none, one caller's fill is given an empty folder, which takes
// that name only once it is complete. Other callers, in any process, wait for it.
func EntryContext(ctx context.Context, kind, name string, fill func(dir string) error) (string, error) {
	root, err := Dir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, kind, name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	useErr := use(ctx, dir)
	if _, err := os.Stat(dir); err == nil { // even in a cache that this user may only read
		return dir, nil
	} else if useErr != nil {
		return "", useErr
	}
	filling, err := await(ctx, beside(dir, fillPrefix), syscall.LOCK_EX)
	if err != nil {
		return "", err
	}
	defer func() { _ = filling.Close() }()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), partialPrefix+name+".")
	if err != nil {
		return "", err
	}
	defer func() { _ = evidence.RemoveAll(partial) }()
	if err := errors.Join(fill(partial), os.Chmod(partial, 0o755)); err != nil {
		return "", err
	}
	if err := os.Rename(partial, dir); err != nil {
		if _, other := os.Stat(dir); other != nil { // else a machine that does not see our lock got there first
			return "", err
		}
	}
	return dir, nil
}

func beside(dir, prefix string) string {
	return filepath.Join(filepath.Dir(dir), prefix+filepath.Base(dir))
}

// entryOf is the entry that a file of a kind's folder is, or belongs to.
func entryOf(file string) string {
	name := filepath.Base(file)
	if rest, ok := strings.CutPrefix(name, partialPrefix); ok {
		name = strings.TrimSuffix(rest, filepath.Ext(rest))
	}
	return filepath.Join(filepath.Dir(file), name)
}

func use(ctx context.Context, dir string) error {
	if _, held := inUse.Load(dir); held {
		return nil
	}
	f, err := await(ctx, beside(dir, usePrefix), syscall.LOCK_SH)
	if err != nil {
		return err
	}
	_ = os.Chtimes(f.Name(), time.Now(), time.Now()) // only its owner may
	if _, held := inUse.LoadOrStore(dir, f); held {
		return f.Close()
	}
	return nil
}

func await(ctx context.Context, name string, how int) (*os.File, error) {
	for {
		f, err := tryLock(name, how)
		if errors.Is(err, errNoLocks) {
			return os.Open(name) // renaming still keeps entries whole
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			return f, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

var errNoLocks = errors.New("the cache's file system has no locks")

func tryLock(name string, how int) (*os.File, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil && how == syscall.LOCK_SH {
		if readable, other := os.Open(name); other == nil {
			f, err = readable, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB); err == nil {
		return f, nil
	}
	_ = f.Close()
	if !errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("%w: %w", errNoLocks, err)
	}
	return nil, err
}
