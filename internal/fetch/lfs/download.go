package lfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/reprise-eval/reprise/internal/fetch"
	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// triesPerRound is how often one download address is tried. It is low because the next round brings a new address.
const triesPerRound = 2

// path returns where an object is kept once its hash has been checked.
func (c *Client) path(o object) string { return filepath.Join(c.Objects, o.OID) }

// has reports whether an object has been downloaded.
func (c *Client) has(o object) bool {
	info, err := os.Stat(c.path(o))
	return err == nil && info.Size() == o.Size
}

// download fetches an object, continuing any earlier partial download, and keeps it if its hash is right.
func (c *Client) download(ctx context.Context, o object, offered offer, step *progress.Step) error {
	if e := offered.Error; e != nil {
		return fmt.Errorf("the Git LFS server answered %d: %s", e.Code, plaintext.Line(e.Message, 300))
	}
	if err := os.MkdirAll(c.Objects, 0o755); err != nil {
		return err
	}
	partial := c.path(o) + ".partial"
	if err := c.transfer(ctx, o, offered, partial, step); err != nil {
		return err
	}
	sum, err := evidence.HashFile(partial)
	if err != nil {
		return err
	}
	if info, err := os.Stat(partial); err != nil || sum != o.OID || info.Size() != o.Size {
		mismatch := fmt.Errorf("the download has the sha256 %s, and its pointer says %s, of %d bytes", sum, o.OID, o.Size)
		return errors.Join(mismatch, os.Remove(partial))
	}
	return os.Rename(partial, c.path(o))
}

// transfer appends to file what it lacks of an object.
func (c *Client) transfer(ctx context.Context, o object, offered offer, file string, step *progress.Step) error {
	if o.Size == 0 {
		return os.WriteFile(file, nil, 0o644)
	}
	action := offered.Actions.Download
	if action.Href == "" {
		return errors.New("the Git LFS server did not offer it")
	}
	address, err := url.Parse(action.Href)
	if err != nil {
		return errors.New("the Git LFS server offered an address that is not valid")
	}
	header := http.Header{}
	for name, value := range action.Header {
		header.Set(name, value)
	}
	count := func(body io.Reader, _ int64) io.Reader { return io.TeeReader(body, byteCounter{&c.arrived, step}) }
	// Each download has a client of its own, since a server may spread objects over several hosts.
	store := fetch.NewClient(c.Progress)
	store.Tries = triesPerRound
	store.RateLimitBackoff = store.Backoff
	return store.Download(ctx, fetch.Download{URL: address, Header: header, File: file, VerifiedSize: o.Size, Count: count})
}

// A byteCounter adds what is written to a total that all downloads share, and shows that total.
type byteCounter struct {
	total *atomic.Int64
	step  *progress.Step
}

func (b byteCounter) Write(p []byte) (int, error) {
	fmt.Fprint(b.step, progress.Size(b.total.Add(int64(len(p)))))
	return len(p), nil
}
