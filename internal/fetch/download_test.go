package fetch

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func newFastClient() *Client {
	c := NewClient(nil)
	c.Backoff = time.Millisecond
	return c
}

// download returns what a URL's download left in its file.
func download(t *testing.T, c *Client, address string, d Download) (string, error) {
	d.URL, _ = url.Parse(address)
	d.File = filepath.Join(t.TempDir(), "file")
	err := c.Download(t.Context(), d)
	data, _ := os.ReadFile(d.File)
	return string(data), err
}

// A cutter drops the connection after so many bytes of the body.
type cutter struct {
	http.ResponseWriter
	left int
}

func (c *cutter) Write(p []byte) (int, error) {
	if len(p) <= c.left {
		c.left -= len(p)
		return c.ResponseWriter.Write(p)
	}
	_, _ = c.ResponseWriter.Write(p[:c.left])
	_ = http.NewResponseController(c.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

func TestABrokenDownloadIsResumed(t *testing.T) {
	const first, second = "0123456789", "abcdefghij"
	// An answer serves a version of the file, with faults.
	type answer struct {
		content, etag string
		modified      time.Time
		cutAfter      int
		// ignored is a request header that the server does not look at, and asked a range that it serves instead.
		ignored, asked string
	}
	old := time.Now().Add(-time.Hour)
	whole := answer{content: first, etag: `"1"`}
	cut := answer{content: first, etag: `"1"`, cutAfter: 4}
	for name, c := range map[string]struct {
		answers []answer // The last is repeated.
		// ranges has the start of each request's range.
		want, ranges, fault string
	}{
		"by its ETag": {answers: []answer{cut}, want: first, ranges: "- 4- 8-"},
		"by its date": {answers: []answer{{content: first, modified: old, cutAfter: 4}}, want: first, ranges: "- 4- 8-"},
		"more breaks than tries": {
			answers: []answer{{content: first, etag: `"1"`, cutAfter: 1}}, want: first, ranges: "- 1- 2- 3- 4- 5- 6- 7- 8- 9-",
		},
		"no validator":   {answers: []answer{{content: first, cutAfter: 4}, {content: second}}, want: second, ranges: "- -"},
		"a weak ETag":    {answers: []answer{{content: first, etag: `W/"1"`, cutAfter: 4}, {content: second}}, want: second, ranges: "- -"},
		"ranges ignored": {answers: []answer{cut, {content: first, etag: `"1"`, ignored: "Range"}}, want: first, ranges: "- 4-"},
		"changed":        {answers: []answer{cut, {content: second, etag: `"2"`}}, want: second, ranges: "- 4-"},
		"changed, and If-Range ignored": {
			answers: []answer{cut, {content: second, etag: `"2"`, ignored: "If-Range"}}, want: second, ranges: "- 4- -",
		},
		"shrunk, and If-Range ignored": {
			answers: []answer{cut, {content: "ab", etag: `"2"`, ignored: "If-Range"}}, want: "ab", ranges: "- 4- -",
		},
		"another range": {answers: []answer{cut, {content: first, etag: `"1"`, asked: "2-"}, whole}, want: first, ranges: "- 4- -"},
		"a short range": {answers: []answer{cut, {content: first, etag: `"1"`, asked: "4-5"}, whole}, want: first, ranges: "- 4- 6-"},
		"never further": {
			answers: []answer{{content: first, etag: `"1"`, cutAfter: 4, ignored: "Range"}},
			want:    first[:4], ranges: "- 4- 4- 4- 4- 4- 4- 4-", fault: "unexpected EOF",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var ranges []string
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				a := c.answers[min(len(ranges), len(c.answers)-1)]
				start := strings.TrimSuffix(strings.TrimPrefix(r.Header.Get("Range"), "bytes="), "-")
				ranges = append(ranges, start+"-")
				r.Header.Del(a.ignored)
				if a.asked != "" {
					r.Header.Set("Range", "bytes="+a.asked)
				}
				if a.etag != "" {
					w.Header().Set("ETag", a.etag)
				}
				if a.cutAfter > 0 {
					w = &cutter{ResponseWriter: w, left: a.cutAfter}
				}
				http.ServeContent(w, r, "", a.modified, strings.NewReader(a.content))
			}))
			defer server.Close()
			got, err := download(t, newFastClient(), server.URL, Download{})
			mu.Lock()
			defer mu.Unlock()
			if (err == nil) != (c.fault == "") || !strings.Contains(fmt.Sprint(err), c.fault) {
				t.Errorf("got %v, want %q", err, c.fault)
			}
			if got != c.want || strings.Join(ranges, " ") != c.ranges {
				t.Errorf("got %q with the ranges %q", got, ranges)
			}
		})
	}
}

func TestLimitsOfADownload(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/silent" {
			fmt.Fprint(w, "0123456789")
			_ = http.NewResponseController(w).Flush()
		}
		if r.URL.Path != "/whole" {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	if _, err := download(t, newFastClient(), server.URL+"/whole", Download{MaxBytes: 9}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
	if _, err := download(t, newFastClient(), server.URL+"/whole", Download{MaxBytes: 10}); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	impatient := newFastClient()
	impatient.stall = 50 * time.Millisecond
	for _, path := range []string{"/silent", "/stalled"} {
		if _, err := download(t, impatient, server.URL+path, Download{}); fmt.Sprint(err) != "nothing arrived for 50ms" {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestCredentialsStayWithTheirServer(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header) }
	other := httptest.NewServer(http.HandlerFunc(echo))
	defer other.Close()
	locations := map[string]string{"/away": other.URL, "/near": "/echo", "/malformed": "/%zz?signature=secret", "/loop": "/loop?secret"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/echo":
			echo(w, r)
		case "/dropped":
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Location", locations[r.URL.Path])
			w.WriteHeader(http.StatusFound)
		}
	}))
	defer server.Close()
	get := func(path string) (string, error) {
		address := strings.Replace(server.URL, "//", "//secret:secret@", 1) + path + "?signature=secret"
		header := http.Header{"Authorization": {"Bearer secret"}, "X-Ticket": {"secret"}}
		return download(t, newFastClient(), address, Download{Header: header})
	}
	if seen, err := get("/away"); err != nil || strings.Contains(seen, "secret") || !strings.Contains(seen, userAgent) {
		t.Errorf("another server saw %s: %v", seen, err)
	}
	if seen, err := get("/near"); err != nil || !strings.Contains(seen, "Bearer secret") {
		t.Errorf("the same server saw %s: %v", seen, err)
	}
	for _, path := range []string{"/malformed", "/loop", "/dropped"} {
		if _, err := get(path); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", path, err)
		}
	}
}
