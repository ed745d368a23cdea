package lfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/fetch/webapi"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

const (
	// stall is how long a download may bring nothing.
	stall = 2 * time.Minute
	// longestWait bounds the wait on a busy store before the next round.
	longestWait = 5 * time.Minute
)

// path is where an object is once its hash has been checked.
func (c *Client) path(o object) string { return filepath.Join(c.Objects, o.OID) }

func (c *Client) has(o object) bool {
	info, err := os.Stat(c.path(o))
	return err == nil && info.Size() == o.Size
}

func (c *Client) download(ctx context.Context, o object, offered offer, step *progress.Step) error {
	if e := offered.Error; e != nil {
		return fmt.Errorf("the Git LFS server answered %d: %s", e.Code, plaintext.Line(e.Message, 300))
	}
	if err := os.MkdirAll(c.Objects, 0o755); err != nil {
		return err
	}
	partial := c.path(o) + ".partial"
	f, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	if err := errors.Join(c.complete(ctx, f, o, offered, step), f.Sync(), f.Close()); err != nil {
		return err
	}
	sum, err := evidence.HashFile(partial)
	if err != nil {
		return err
	}
	if info, err := os.Stat(partial); err != nil || sum != o.OID || info.Size() != o.Size {
		return errors.Join(fmt.Errorf("the download has the sha256 %s, and its pointer says %s, of %d bytes",
			sum, o.OID, o.Size), os.Remove(partial))
	}
	return os.Rename(partial, c.path(o))
}

// complete appends what the file lacks, or starts it again if the server does not serve ranges.
func (c *Client) complete(ctx context.Context, f *os.File, o object, offered offer, step *progress.Step) error {
	have, err := f.Seek(0, io.SeekEnd)
	if err != nil || have >= o.Size {
		return err
	}
	action := offered.Actions.Download
	if action.Href == "" {
		return errors.New("the Git LFS server did not offer it")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stall, func() { cancel(fmt.Errorf("nothing arrived for %v", stall)) })
	defer watchdog.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, action.Href, nil)
	if err != nil {
		return webapi.WithoutURL(err)
	}
	req.Header.Set("User-Agent", webapi.UserAgent)
	req.Header.Set("Accept-Encoding", "identity")
	for name, value := range action.Header {
		req.Header.Set(name, value)
	}
	if have > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", have, o.Size-1))
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return webapi.WithoutURL(err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusPartialContent:
	case http.StatusOK:
		have, err = 0, f.Truncate(0)
	case http.StatusRequestedRangeNotSatisfiable:
		err = errors.Join(webapi.Refused(resp.StatusCode), f.Truncate(0))
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		watchdog.Stop()
		delay, _ := webapi.RetryAfter(resp.Header)
		err = cmp.Or(webapi.Sleep(ctx, min(max(delay, time.Second), longestWait)), webapi.Refused(resp.StatusCode))
	default:
		err = webapi.Refused(resp.StatusCode)
	}
	for ; err == nil && have < o.Size; watchdog.Reset(stall) {
		var n int64
		n, err = io.CopyN(f, resp.Body, min(o.Size-have, 64<<10))
		have += n
		fmt.Fprint(step, progress.Size(c.arrived.Add(n)))
	}
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("it ended after %d of %d bytes", have, o.Size)
	}
	return cmp.Or(context.Cause(ctx), err)
}
