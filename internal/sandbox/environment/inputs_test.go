package environment

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/task"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func zipped(files map[string]string) string {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for name, content := range files {
		w, _ := archive.Create(name)
		_, _ = io.WriteString(w, content)
	}
	_ = archive.Close()
	return buffer.String()
}

func TestDownloadHappensOnceEvenAfterAWrongHash(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	data := zipped(map[string]string{"train/a.csv": "1,2"})
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/data.zip" {
			http.NotFound(w, r)
			return
		}
		requests.Add(1)
		_, _ = io.WriteString(w, data)
	}))
	defer server.Close()
	input := task.Input{URL: server.URL + "/data.zip?signature=secret", SHA256: sum("other"), Mount: "/home/inputs/x", Unpack: true}
	_, err := FetchInput(t.Context(), input, io.Discard)
	wantError(t, err, sum(data), sum("other"), "is kept")
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("the error repeats the URL's signature: %v", err)
	}
	input.SHA256 = sum(data)
	dir, err := FetchInput(t.Context(), input, io.Discard)
	must(t, err)
	if got, _ := os.ReadFile(dir + "/train/a.csv"); string(got) != "1,2" || requests.Load() != 1 {
		t.Errorf("got %q after %d requests", got, requests.Load())
	}
	_, err = FetchInput(t.Context(), task.Input{URL: server.URL + "/absent", SHA256: sum("x")}, io.Discard)
	wantError(t, err, "/absent", "404")
}

func TestABrokenDownloadOfAnInputIsResumed(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	const data = "0123456789"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if r.Header.Get("Range") == "bytes=4-" {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(data))
			return
		}
		w.Header().Set("Content-Length", "10")
		_, _ = io.WriteString(w, data[:4])
	}))
	defer server.Close()
	file, err := FetchInput(t.Context(), task.Input{URL: server.URL, SHA256: sum(data)}, io.Discard)
	must(t, err)
	if got, _ := os.ReadFile(file); string(got) != data {
		t.Errorf("got %q", got)
	}
}

func TestLocalInputIsCheckedAndNotCopied(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	escaping := zipped(map[string]string{"../out": ""})
	dir := sandboxtest.Folder(t, map[string]string{"data/a/b": "1", "data/a.txt": "2", "bad.zip": escaping})
	folder := task.Input{Path: dir + "/data", SHA256: sum(sum("2") + "  ./a.txt\n" + sum("1") + "  ./a/b\n")}
	for _, input := range []task.Input{folder, {Path: dir + "/data/a.txt", SHA256: sum("2")}} {
		if source, err := FetchInput(t.Context(), input, io.Discard); err != nil || source != input.Path {
			t.Errorf("got %q, %v", source, err)
		}
	}
	before, err := os.Stat(dir + "/data/a/b")
	must(t, err)
	for after := before; changeTime(after) == changeTime(before); after, _ = os.Stat(dir + "/data/a/b") { // until the clock has ticked
		must(t, os.WriteFile(dir+"/data/a/b", []byte("9"), 0o644))
		must(t, os.Chtimes(dir+"/data/a/b", before.ModTime(), before.ModTime()))
	}
	_, err = FetchInput(t.Context(), folder, io.Discard)
	wantError(t, err, "task.toml says "+folder.SHA256)
	_, err = FetchInput(t.Context(), task.Input{Path: dir + "/bad.zip", SHA256: sum(escaping), Unpack: true}, io.Discard)
	wantError(t, err, "leads out of the archive")
}
