//go:build integration

package evidence

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/disk"
)

func busyWorkspace(t *testing.T) string {
	dir := t.TempDir()
	for i := range 200 {
		must(t, put(dir, fmt.Sprint("small/", i), fmt.Sprint(i)))
	}
	for i := range 4 {
		must(t, put(dir, fmt.Sprint("large", i), strings.Repeat(fmt.Sprint(i), 4*chunkSize)))
	}
	return dir
}

// wantWhole checks that every content has its hash, and that nothing else is in the store.
func wantWhole(t *testing.T, store *Store) {
	t.Helper()
	must(t, store.Each(func(sum string) error {
		if got, err := HashFile(store.Path(sum)); got != sum {
			return errors.Join(fmt.Errorf("%s is torn", sum), err)
		}
		return nil
	}))
	if left, _ := filepath.Glob(filepath.Join(store.dir, disk.PartialPrefix+"*")); left != nil {
		t.Fatalf("%v are left", left)
	}
}

func TestIntegrationFreezingOntoAFullDisk(t *testing.T) {
	dir, disk := busyWorkspace(t), t.TempDir()
	must(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=6m"))
	defer func() { must(t, syscall.Unmount(disk, 0)) }()
	store := NewStore(disk)
	tracker := store.Track(dir)
	if _, err := tracker.Freeze(t.Context(), Live, nil); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	wantWhole(t, store)
	must(t, syscall.Mount("", disk, "", syscall.MS_REMOUNT, "size=64m"))
	snapshot, err := tracker.Freeze(t.Context(), Live, nil)
	must(t, err, store.Restore(t.Context(), snapshot, t.TempDir()))
	if n := len(snapshot.Of(File)); n != 204 {
		t.Errorf("%d files were frozen", n)
	}
}

func TestIntegrationFreezingBesideProcessesThatAreKilled(t *testing.T) {
	if dir, store, isChild := strings.Cut(os.Getenv("REPRISE_TEST_FREEZE"), ":"); isChild {
		fmt.Println("starting")
		_, err := NewStore(store).Freeze(t.Context(), dir, Borrowed, nil)
		must(t, err)
		return
	}
	dir, random := busyWorkspace(t), rand.New(rand.NewPCG(1, 1))
	for range 10 {
		shared := t.TempDir()
		child := exec.Command(os.Args[0], "-test.run", t.Name())
		child.Env = []string{"REPRISE_TEST_FREEZE=" + dir + ":" + shared}
		out, err := child.StdoutPipe()
		must(t, err, child.Start())
		_, err = bufio.NewReader(out).ReadString('\n')
		must(t, err)
		time.AfterFunc(time.Duration(random.IntN(40))*time.Millisecond, func() { _ = child.Process.Kill() })
		store := NewStore(shared)
		snapshot, err := store.Freeze(t.Context(), dir, Borrowed, nil)
		_ = child.Wait()
		must(t, err, store.Restore(t.Context(), snapshot, t.TempDir()))
		store.Sweep()
		wantWhole(t, store)
	}
}
