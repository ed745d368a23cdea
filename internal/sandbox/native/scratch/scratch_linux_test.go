package scratch

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSweepTakesOnlyAbandonedFolders(t *testing.T) {
	parent, outside := t.TempDir(), t.TempDir()
	live, err := Make(parent)
	check(t, err)
	dead, err := Make(parent)
	check(t, err)
	dead.lock.Unlock()
	kept := []string{live.Path, filepath.Join(parent, "reprise-sandbox-of-another-machine"), filepath.Join(outside, "folder")}
	check(t, os.Mkdir(kept[1], 0o700))
	check(t, os.Mkdir(kept[2], 0o700))
	check(t, os.Symlink(outside, filepath.Join(parent, prefix()+"link")))
	check(t, os.Symlink(outside, filepath.Join(dead.Path, "link")))

	Sweep(parent, RemoveTree)
	if _, err := os.Stat(dead.Path); err == nil {
		t.Error("the abandoned folder is still there")
	}
	for _, path := range kept {
		_, err := os.Stat(path)
		check(t, err)
	}
	check(t, live.Release(RemoveTree))
}

func TestMakeSurvivesSweeps(t *testing.T) {
	parent := t.TempDir()
	done := make(chan struct{})
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	defer close(done)
	sweeper.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				Sweep(parent, RemoveTree)
			}
		}
	})
	for range 300 {
		dir, err := Make(parent)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir.Path, "file"), nil, 0o600))
		check(t, dir.Release(RemoveTree))
	}
}

func TestRemoveTreeDeeperThanAPathCanBe(t *testing.T) {
	top := filepath.Join(t.TempDir(), "top")
	check(t, os.Mkdir(top, 0o700))
	dir, err := os.OpenRoot(top)
	check(t, err)
	name := strings.Repeat("x", 100)
	for range 5 * maxDepth {
		check(t, dir.Mkdir(name, 0o700))
		below, err := dir.OpenRoot(name)
		check(t, err)
		check(t, dir.Chmod(".", 0))
		check(t, dir.Close())
		dir = below
	}
	check(t, dir.Close())
	check(t, RemoveTree(top))
	if _, err := os.Stat(top); err == nil {
		t.Error("the tree is still there")
	}
}
