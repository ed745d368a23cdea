package paper

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/fetch/webapi"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

const (
	// arXiv asks programs to use this host, one connection at a time, and one request in three seconds.
	arxivURL   = "https://export.arxiv.org"
	arxivPause = 3 * time.Second

	// throttledPauses is how many of those to wait when arXiv throttles and names no time.
	throttledPauses = 20

	fetchTries    = 3
	fetchTimeout  = 10 * time.Minute
	longestWait   = 5 * time.Minute
	maxPaperBytes = 1 << 30
)

// turn is held by the one fetch that may talk to arXiv.
var turn = make(chan struct{}, 1)

var arxivName = regexp.MustCompile(`(?i)^(?:arxiv:|(?:https?://)?(?:\w+\.)?arxiv\.org/(?:abs|pdf|html|src)/)?` +
	`((?:\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(?:v\d+)?)(?:\.pdf|/)?$`)

// ArxivID returns the id in a name such as 2505.11483v2, arXiv:hep-th/9711200 or a page's address. It is empty for anything else.
func ArxivID(name string) string {
	if m := arxivName.FindStringSubmatch(strings.TrimSpace(name)); m != nil {
		return m[1]
	}
	return ""
}

// Fetch returns the folder of the cache that holds a paper's source, which it
// downloads once from arXiv, or from the server in REPRISE_ARXIV_URL.
func Fetch(ctx context.Context, id string) (string, error) {
	base, err := url.Parse(cmp.Or(os.Getenv("REPRISE_ARXIV_URL"), arxivURL))
	if err != nil || base.Hostname() == "" {
		return "", errors.New("REPRISE_ARXIV_URL is not a URL such as " + arxivURL)
	}
	a := archive{base: base, pause: arxivPause}
	if address, _ := netip.ParseAddr(base.Hostname()); address.IsLoopback() || base.Hostname() == "localhost" {
		a.pause = 0
	}
	root, err := cache.Dir()
	if err == nil {
		a.cache, err = filepath.Abs(filepath.Join(root, "papers", "arxiv", base.Hostname()))
	}
	if err != nil {
		return "", err
	}
	dir, err := a.paper(ctx, id)
	if err != nil {
		return "", fmt.Errorf("fetching arXiv %s from %s: %w", id, base.Host, err)
	}
	return dir, nil
}

// ErrAbsent says that arXiv has no such paper, or no source for it.
var ErrAbsent = webapi.Refused(http.StatusNotFound)

var errNotPublic = errors.New("its author keeps the source private")

type archive struct {
	base  *url.URL
	cache string
	pause time.Duration
}

func (a archive) paper(ctx context.Context, id string) (string, error) {
	if id == "" || ArxivID(id) != id {
		return "", errors.New("that is not an arXiv id")
	}
	dir := filepath.Join(a.cache, strings.ReplaceAll(id, "/", "_"))
	cached := func() bool { _, err := os.Stat(dir); return err == nil }
	if cached() {
		return dir, nil
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if cached() {
		return dir, nil
	}
	if err := os.MkdirAll(a.cache, 0o755); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(a.cache, ".partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	file := filepath.Join(scratch, "download")
	if err = a.download(ctx, "src", id, file); errors.Is(err, errNotPublic) {
		err = a.download(ctx, "pdf", id, file)
	}
	if err != nil {
		return "", err
	}
	if err := unpack(ctx, file, scratch); err != nil {
		return "", err
	}
	// Another process may have got there first.
	if err := os.Rename(filepath.Join(scratch, "paper"), dir); err != nil && !cached() {
		return "", err
	}
	return dir, nil
}

// busy is a failure that is worth another try.
type busy struct {
	error
	wait time.Duration
}

func (a archive) download(ctx context.Context, form, id, file string) (err error) {
	// The time of the last request is kept in the cache, so that the pause also holds from one process to the next.
	stamp := filepath.Join(a.cache, ".last-request")
	var wait time.Duration
	for range fetchTries {
		if info, err := os.Stat(stamp); err == nil {
			wait = max(wait, min(a.pause-time.Since(info.ModTime()), a.pause))
		}
		if err := webapi.Sleep(ctx, wait); err != nil {
			return err
		}
		err = errors.Join(a.get(ctx, form, id, file), os.WriteFile(stamp, []byte(id), 0o644))
		refusal, retry := errors.AsType[busy](err)
		wait = refusal.wait
		if !retry || wait > longestWait {
			break
		}
	}
	return err
}

func (a archive) get(ctx context.Context, form, id, file string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.base.JoinPath(form, id).String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", webapi.UserAgent)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return busy{error: err}
	}
	defer resp.Body.Close()
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests || status >= 500:
		wait, stated := webapi.RetryAfter(resp.Header)
		if !stated && status == http.StatusTooManyRequests {
			wait = throttledPauses * a.pause
		}
		return busy{webapi.Refused(status), wait}
	case status == http.StatusNotFound:
		return ErrAbsent
	case status != http.StatusOK:
		// A client that arXiv has blocked gets 403 too.
		if page, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20)); status == http.StatusForbidden &&
			bytes.Contains(page, []byte("Source Not Public")) {
			return errNotPublic
		}
		return webapi.Refused(status)
	}
	body, err := datafile.Gunzip(resp.Body)
	if err != nil {
		return err
	}
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	size, err := io.Copy(f, io.LimitReader(body, maxPaperBytes+1))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = busy{error: err}
	} else if size > maxPaperBytes {
		err = fmt.Errorf("the source is over the limit of %d MiB", maxPaperBytes>>20)
	}
	return errors.Join(err, f.Close())
}

// unpack makes scratch/paper from what arXiv serves as a source: an archive, one TeX file, or a PDF.
func unpack(ctx context.Context, file, scratch string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, 1<<20))
	if err != nil {
		return err
	}
	dir, name := filepath.Join(scratch, "paper"), "paper.tex"
	switch {
	case len(head) >= 512 && bytes.HasPrefix(head[257:], []byte("ustar")):
		store := evidence.NewStore(filepath.Join(scratch, "store"))
		snapshot, err := store.FreezeArchive(ctx, file)
		if err != nil {
			return err
		}
		if len(snapshot.Of(evidence.File)) == 0 {
			return errors.New("the source has no files")
		}
		snapshot = snapshot.Filter(func(e evidence.Entry) bool { return e.Type == evidence.File || e.Type == evidence.Folder })
		return store.Restore(ctx, snapshot, dir)
	case bytes.HasPrefix(head, []byte("%PDF-")):
		name = "paper.pdf"
	case !bytes.Contains(head, []byte(`\document`)) && !bytes.Contains(head, []byte(`\input`)):
		// Such as a page that asks whether we are a robot. It must not be cached as the paper.
		return errors.New("the reply is not an archive, a TeX file or a PDF")
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Rename(file, filepath.Join(dir, name))
}
