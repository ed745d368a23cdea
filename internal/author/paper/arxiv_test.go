package paper

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func gzipped(data string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write([]byte(data))
	_ = z.Close()
	return b.String()
}

// tarball holds one file and a link.
func tarball(name string) string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	_ = w.WriteHeader(&tar.Header{Name: name, Size: 4, Mode: 0o644})
	_, _ = w.Write([]byte("text"))
	_ = w.WriteHeader(&tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "../outside"})
	_ = w.Close()
	return gzipped(b.String())
}

func TestFetch(t *testing.T) {
	for _, c := range []struct{ name, body, file, fault string }{
		{name: "archive", body: tarball("main.tex"), file: "main.tex"},
		{name: "one file", body: gzipped(`\documentclass{article}`), file: "paper.tex"},
		{name: "pdf", body: "%PDF-1.5", file: "paper.pdf"},
		{name: "web page", body: "<html>Are you a robot?</html>", fault: "not an archive"},
		{name: "escaping", body: tarball("../main.tex"), fault: "../main.tex"},
		{name: "cut short", body: tarball("main.tex")[:60], fault: "unexpected EOF"},
		{name: "absent", fault: "404"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				if c.body == "" || r.URL.Path != "/src/2501.00001" || !strings.HasPrefix(r.UserAgent(), "reprise") {
					http.NotFound(w, r)
					return
				}
				_, _ = w.Write([]byte(c.body))
			}))
			defer server.Close()
			t.Setenv("REPRISE_ARXIV_URL", server.URL)
			cache := t.TempDir()
			t.Setenv("REPRISE_CACHE", cache)
			for range 2 {
				dir, err := Fetch(t.Context(), "2501.00001")
				if c.fault != "" {
					if err == nil || !strings.Contains(err.Error(), c.fault) {
						t.Fatalf("got %v, want %q", err, c.fault)
					}
					continue
				}
				if err != nil {
					t.Fatal(err)
				}
				if list, _ := os.ReadDir(dir); len(list) != 1 || list[0].Name() != c.file || requests.Load() != 1 {
					t.Errorf("got %v after %d requests", list, requests.Load())
				}
			}
			if left, _ := filepath.Glob(filepath.Join(cache, "papers/arxiv/*/.partial-*")); left != nil {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestFetchingIsPolite(t *testing.T) {
	const pause = 100 * time.Millisecond
	var mu sync.Mutex
	var times []time.Time
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		times = append(times, time.Now())
		if len(times) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write([]byte("%PDF-1.5"))
	}))
	defer server.Close()
	base, _ := url.Parse(server.URL)
	a := archive{base: base, cache: t.TempDir(), pause: pause}
	var all sync.WaitGroup
	for _, id := range []string{"2501.00001", "2501.00002", "2501.00001"} {
		all.Go(func() {
			if _, err := a.paper(t.Context(), id); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	// A file's time can lag the clock by a tick.
	if len(times) != 3 || times[1].Sub(times[0]) < time.Second || times[2].Sub(times[1]) < pause*3/4 {
		t.Errorf("the requests came at %v", times)
	}
}

func TestABrokenDownloadIsRetriedAndAPrivateSourceGivesThePDF(t *testing.T) {
	var paths []string
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, r.URL.Path)
		switch len(paths) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			http.Error(w, "<h1>Source Not Public for arXiv:2501.00001</h1>", http.StatusForbidden)
		case 3:
			w.Header().Set("Content-Length", "100")
			fallthrough
		default:
			_, _ = w.Write([]byte("%PDF-1.5"))
		}
	}))
	defer server.Close()
	base, _ := url.Parse(server.URL)
	dir, err := archive{base: base, cache: t.TempDir()}.paper(t.Context(), "2501.00001")
	_, missing := os.Stat(filepath.Join(dir, "paper.pdf"))
	if got := strings.Join(paths, " "); err != nil || missing != nil ||
		got != "/src/2501.00001 /src/2501.00001 /pdf/2501.00001 /pdf/2501.00001" {
		t.Errorf("asked for %s: %v, %v", got, err, missing)
	}
}
