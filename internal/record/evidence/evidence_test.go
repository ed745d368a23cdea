package evidence

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func must(t interface{ Fatal(...any) }, errs ...error) {
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func put(dir, name, content string) error {
	name = filepath.Join(dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644))
}

func TestFreezeAndRestoreRoundTrip(t *testing.T) {
	store := NewStore(t.TempDir())
	rapid.Check(t, func(r *rapid.T) {
		from, to := t.TempDir(), t.TempDir()
		for range rapid.IntRange(0, 5).Draw(r, "files") {
			name := rapid.SampledFrom([]string{"", "a/", "a/b c/", "a.b/"}).Draw(r, "folder") +
				rapid.SampledFrom([]string{"x", "é", "\xff", "-\n"}).Draw(r, "name")
			must(r, put(from, name, string(rapid.SliceOfN(rapid.ByteMax(2), 0, 4).Draw(r, "content"))))
			must(r, os.Chmod(filepath.Join(from, name), rapid.SampledFrom([]os.FileMode{0o644, 0o755}).Draw(r, "mode")))
		}
		must(r, os.Symlink("/nowhere", filepath.Join(from, "link")))
		frozen, err := store.Freeze(t.Context(), from, Borrowed, nil)
		data, marshalErr := json.Marshal(frozen)
		var read Snapshot
		must(r, err, marshalErr, json.Unmarshal(data, &read))
		must(r, store.Restore(t.Context(), read, to))
		if again, err := store.Freeze(t.Context(), to, Borrowed, nil); err != nil || again.Digest() != frozen.Digest() {
			r.Fatalf("froze %v, then %v, %v", frozen, again, err)
		}
	})
}

func TestNothingIsFollowed(t *testing.T) {
	dir := t.TempDir()
	outside := t.TempDir()
	store := NewStore(t.TempDir())
	must(t, put(outside, "secret", "canary"), put(dir, "real", "data"),
		os.Symlink(outside, dir+"/middle"), os.Symlink(outside+"/secret", dir+"/end"),
		os.Symlink("real", dir+"/near"), syscall.Mkfifo(dir+"/pipe", 0o644))
	snapshot, err := store.Freeze(t.Context(), dir, Halted, nil)
	must(t, err)
	if files := snapshot.Of(File); len(files) != 1 {
		t.Errorf("stored %v", files)
	}
	for name, want := range map[string]string{
		"middle/secret": "middle is a link", "end": "is a link", "near": "is a link", "pipe": "not a regular file",
		"../secret": "outside", outside + "/secret": "outside", "real/below": "missing",
	} {
		_, err := Tree{store, snapshot}.ReadFile(name, 100)
		if _, ok := errors.AsType[*Unusable](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	must(t, Clear(dir, Patterns{"middle/secret", "end"}.Match))
	if _, err := os.Stat(outside + "/secret"); err != nil {
		t.Errorf("clearing went through a link: %v", err)
	}
}

func TestSparseAndOversizedFiles(t *testing.T) {
	dir, store := t.TempDir(), NewStore(t.TempDir())
	must(t, put(dir, "huge", ""), os.Truncate(dir+"/huge", MaxBytes+1), put(dir, "sparse", "x"), os.Truncate(dir+"/sparse", 32<<20))
	snapshot, err := store.Freeze(t.Context(), dir, Halted, nil)
	must(t, err)
	var stat syscall.Stat_t
	must(t, syscall.Stat(store.Path(snapshot[1].SHA256), &stat))
	if snapshot[0].Type != Omitted || stat.Size != 32<<20 || stat.Blocks*512 > 4<<20 {
		t.Errorf("got %+v, stored in %d blocks", snapshot, stat.Blocks)
	}
}

func TestPatterns(t *testing.T) {
	patterns, err := ParsePatterns([]string{"./outputs/", "figs/*.png", "**/*.ckpt", "logs/**", "a[1].txt"})
	must(t, err)
	for name, want := range map[string]bool{
		"outputs":       true,
		"outputs/a/b":   true,
		"outputs2":      false,
		"src/outputs":   false,
		"figs":          false,
		"figs/a.png":    true,
		"figs/x/a.png":  false,
		"m.ckpt":        true,
		"a/m.ckpt/part": true,
		"logs":          false,
		"logs/a/b":      true,
		"a[1].txt":      true,
	} {
		if patterns.Match(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
	for _, bad := range []string{"/abs", "../up", ".", "a[", `a\b`} {
		if _, err := ParsePatterns([]string{bad}); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestArchivesThatLeaveTheirRoot(t *testing.T) {
	for want, headers := range map[string][]tar.Header{
		`"../x" leaves`:     {{Name: "../x"}},
		`"/etc/x" leaves`:   {{Name: "/etc/x"}},
		`"a/../b" leaves`:   {{Name: "a/../b"}},
		"inside the link":   {{Name: "l", Typeflag: tar.TypeSymlink, Linkname: "/tmp"}, {Name: "l/x"}},
		"both a folder and": {{Name: "l/x"}, {Name: "l", Typeflag: tar.TypeSymlink, Linkname: "/tmp"}},
		"hard link":         {{Name: "h", Typeflag: tar.TypeLink, Linkname: "/etc/passwd"}},
	} {
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		for _, h := range headers {
			must(t, w.WriteHeader(&h))
		}
		dir := t.TempDir()
		must(t, w.Close(), put(dir, "a.tar", data.String()))
		if _, err := NewStore(t.TempDir()).FreezeArchive(t.Context(), dir+"/a.tar"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestZipFromWindows(t *testing.T) {
	for name, want := range map[string]string{`work\run.sh`: "work/run.sh", `..\run.sh`: "", "donn\x82es": "données"} {
		var data bytes.Buffer
		w := zip.NewWriter(&data)
		_, err := w.Create(name)
		dir := t.TempDir()
		must(t, err, w.Close(), put(dir, "a.zip", data.String()))
		snapshot, err := NewStore(t.TempDir()).FreezeArchive(t.Context(), dir+"/a.zip")
		if _, found := snapshot.Find(want); found != (want != "") || (err == nil) != found {
			t.Errorf("%s: got %v, %v", name, snapshot, err)
		}
	}
}

func TestARecordCannotPointOutside(t *testing.T) {
	for _, text := range []string{`[{"path": "../x", "type": "folder"}]`, `[{"path": "x", "type": "file", "sha256": "../../etc/passwd"}]`} {
		if err := json.Unmarshal([]byte(text), new(Snapshot)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
