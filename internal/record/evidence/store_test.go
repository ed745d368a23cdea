package evidence

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/reprise-eval/reprise/internal/disk"
)

func TestATornContentIsNotTakenForWhole(t *testing.T) {
	for _, content := range []string{"small", strings.Repeat("large", chunkSize)} {
		dir := t.TempDir()
		sum, size, err := NewStore(dir).Put(t.Context(), strings.NewReader(content))
		after := NewStore(dir)
		// A power cut before the sync can leave the name and the size, without the bytes.
		must(t, err, os.Remove(after.Path(sum)), os.WriteFile(after.Path(sum), make([]byte, size), unsyncedMode))
		_, _, err = after.Put(t.Context(), strings.NewReader(content))
		must(t, err, after.Sync())
		info, err := os.Stat(after.Path(sum))
		if got, _ := HashFile(after.Path(sum)); err != nil || got != sum || info.Mode() != syncedMode {
			t.Errorf("%.5s: it has the hash %s and the mode %v (%v)", content, got, info.Mode(), err)
		}
	}
}

func TestPartialFilesAreSwept(t *testing.T) {
	dir, ended := t.TempDir(), exec.Command("true")
	must(t, ended.Run())
	name := func(machine string, pid int) string {
		return fmt.Sprintf("%s%s-%d-X", disk.PartialPrefix, machine, pid)
	}
	dead, old := name(machine(), ended.Process.Pid), name("elsewhere", 1)
	kept := []string{name(machine(), os.Getpid()), name("elsewhere", ended.Process.Pid)}
	for _, name := range append([]string{dead, old}, kept...) {
		must(t, put(dir, name, "half"))
	}
	must(t, os.Chtimes(filepath.Join(dir, old), time.Time{}, time.Now().Add(-2*abandonedAfter)))
	failure := errors.New("cut off")
	_, _, err := NewStore(dir).Put(t.Context(),
		io.MultiReader(strings.NewReader(strings.Repeat("x", 2*chunkSize)), iotest.ErrReader(failure)))
	left, _ := namesInFolder(dir)
	slices.Sort(kept)
	if !errors.Is(err, failure) || !slices.Equal(left, kept) {
		t.Errorf("got %v, and %v are left; want %v", err, left, kept)
	}
}

func namesInFolder(dir string) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return namesIn(root)
}

func TestListingsShareTheirParts(t *testing.T) {
	store, first := NewStore(t.TempDir()), Snapshot{}
	for i := range 5000 {
		first = append(first, Entry{
			Path:     fmt.Sprintf("f%05d\xff", i),
			Type:     File,
			Size:     1,
			SHA256:   strings.Repeat("a", 64),
			Modified: time.Unix(int64(i), 5).UTC(),
		})
	}
	var parts [][]string
	for _, snapshot := range []Snapshot{first, slices.Delete(slices.Clone(first), 10, 11), {}} {
		sum, err := store.PutSnapshot(t.Context(), snapshot)
		must(t, err)
		if read, err := store.Snapshot(sum); err != nil || !reflect.DeepEqual(read, snapshot) {
			t.Fatalf("%d entries came back as %d: %v", len(snapshot), len(read), err)
		}
		names, err := store.Parts(sum)
		must(t, err)
		parts = append(parts, names)
	}
	if len(parts[0]) < 4 || !slices.Equal(parts[0][1:], parts[1][1:]) {
		t.Errorf("the parts are %v and %v", parts[0], parts[1])
	}
	for _, bad := range []Snapshot{{{Path: "../x", Type: Folder}}, {first[1], first[0]}} {
		sum, err := store.PutSnapshot(t.Context(), bad)
		must(t, err)
		if _, err := store.Snapshot(sum); err == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
}
