package lfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch/lfs/lfstest"
)

func client(t *testing.T, s *lfstest.Server) *Client {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return &Client{
		Endpoint: Endpoint(strings.Replace(server.URL, "//", "//me:secret@", 1) + "/a/b"),
		Objects:  t.TempDir(),
		Progress: io.Discard,
	}
}

func write(t *testing.T, dir, name, text string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestPullManyInBatches(t *testing.T) {
	s, dir := &lfstest.Server{MaxBatch: 60}, t.TempDir()
	want := map[string]string{"twin": "object 7", "empty": ""}
	for i := range 130 {
		want[fmt.Sprint(i)] = fmt.Sprint("object ", i)
	}
	for name, content := range want {
		write(t, dir, name, s.Add(content))
	}
	write(t, dir, "0", strings.ReplaceAll(s.Add(want["0"]), "\n", "\r\n"))
	if n, err := client(t, s).Pull(t.Context(), dir); err != nil || n != len(want) {
		t.Fatal(n, err)
	}
	for name, content := range want {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != content {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func TestFaults(t *testing.T) {
	const content = "0123456789"
	cut := func(w http.ResponseWriter) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, content[:4])
	}
	wrong := func(w http.ResponseWriter) { fmt.Fprint(w, "9876543210") }
	whole := func(w http.ResponseWriter) { fmt.Fprint(w, content) }
	expired := func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) }
	const rest = "bytes=4-9"
	for name, c := range map[string]struct {
		answers []func(http.ResponseWriter)
		// fault is that of the first Pull; a second one must succeed.
		fault  string
		ranges []string
	}{
		"cut short":       {answers: []func(http.ResponseWriter){cut}, ranges: []string{"", rest}},
		"no ranges":       {answers: []func(http.ResponseWriter){cut, whole}, ranges: []string{"", rest}},
		"expired address": {answers: []func(http.ResponseWriter){expired}, ranges: []string{"", ""}},
		"resumed next time": {
			answers: []func(http.ResponseWriter){cut, expired, expired, expired},
			fault:   "403",
			ranges:  []string{"", rest, rest, rest, rest},
		},
		"wrong content": {
			answers: []func(http.ResponseWriter){wrong, wrong, wrong},
			fault:   "file: the download has the sha256",
			ranges:  []string{"", "", "", ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var ranges []string
			s, dir := &lfstest.Server{Fault: func(w http.ResponseWriter, r *http.Request, _ string) bool {
				mu.Lock()
				defer mu.Unlock()
				ranges = append(ranges, r.Header.Get("Range"))
				if len(ranges) > len(c.answers) {
					return false
				}
				c.answers[len(ranges)-1](w)
				return true
			}}, t.TempDir()
			write(t, dir, "file", s.Add(content))
			lfs := client(t, s)
			_, err := lfs.Pull(t.Context(), dir)
			if c.fault != "" {
				if got, _ := os.ReadFile(filepath.Join(dir, "file")); !strings.Contains(fmt.Sprint(err), c.fault) ||
					string(got) != s.Add(content) {
					t.Fatalf("%v, leaving %q", err, got)
				}
				_, err = lfs.Pull(t.Context(), dir)
			}
			mu.Lock()
			defer mu.Unlock()
			if got, _ := os.ReadFile(filepath.Join(dir, "file")); err != nil || string(got) != content || !slices.Equal(ranges, c.ranges) {
				t.Errorf("%v: got %q with the ranges %q", err, got, ranges)
			}
		})
	}
}

func TestAbsentObject(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "lost.pdf", new(lfstest.Server).Add("elsewhere"))
	if _, err := client(t,
		&lfstest.Server{}).Pull(t.Context(), dir); fmt.Sprint(err) != "lost.pdf: the Git LFS server answered 404: Object does not exist" {
		t.Error(err)
	}
}

func TestEndpoint(t *testing.T) {
	for _, remote := range []string{
		"https://example.org/a/b", "https://example.org/a/b.git/", "git@example.org:a/b.git",
		"ssh://git@example.org:22/a/b.git",
	} {
		if got := Endpoint(remote); got != "https://example.org/a/b.git/info/lfs" {
			t.Errorf("%s gives %s", remote, got)
		}
	}
}

func TestEveryFormOfPointerIsKnown(t *testing.T) {
	s, dir := &lfstest.Server{}, t.TempDir()
	pointer := s.Add("content")
	write(t, dir, "old", strings.Replace(pointer, "git-lfs.", "hawser.", 1))
	write(t, dir, "more keys", pointer+"tool x\n")
	if n, err := client(t, s).Pull(t.Context(), dir); n != 2 || err != nil {
		t.Errorf("replaced %d: %v", n, err)
	}
	write(t, dir, "packed", strings.Replace(pointer, "oid", "ext-0-zip sha256:00\noid", 1))
	if _, err := client(t, s).Pull(t.Context(), dir); !strings.Contains(fmt.Sprint(err), "packed was stored through a Git LFS extension") {
		t.Errorf("got %v", err)
	}
}

func TestABusyStoreIsWaitedFor(t *testing.T) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "100")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer store.Close()
	var offered offer
	offered.Actions.Download.Href = store.URL
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := (&Client{Objects: t.TempDir()}).download(ctx, object{"a", 1}, offered, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("it did not wait: %v", err)
	}
}
