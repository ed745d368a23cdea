package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// A Download says what to fetch into which file.
type Download struct {
	URL    *url.URL
	Header http.Header
	// File is created if it is missing. After a failure it holds what had arrived.
	File string
	// VerifiedSize is the size of content whose hash the caller knows and will check, or else zero. Such a download
	// continues from what File already holds, and needs no word from the server that the content has not changed.
	VerifiedSize int64
	// MaxBytes, if positive, makes larger content fail with ErrTooLarge.
	MaxBytes int64
	// Timeout, if positive, bounds each try.
	Timeout time.Duration
	// Count, if set, wraps the body of each response to show progress. Its size is -1 if unknown.
	Count func(body io.Reader, size int64) io.Reader
}

// ErrTooLarge means that a download is larger than its MaxBytes.
var ErrTooLarge error = permanentError{errors.New("it is over the size limit")}

// errBadRange means that a server's answer to a range request cannot be joined to what the file holds.
var errBadRange = errors.New("the server did not send the rest of the same file")

// Download writes a URL's content to a file, exactly as the server holds it. A transfer that breaks off is resumed with a range
// request, and starts again if the server ignores the range or the content has changed. An error status gives a *StatusError.
func (c *Client) Download(ctx context.Context, d Download) error {
	file, err := os.OpenFile(d.File, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	t := &transfer{Download: d, file: file}
	return errors.Join(t.run(ctx, c), file.Sync(), file.Close())
}

// A transfer is a download in progress.
type transfer struct {
	Download
	file *os.File
	// have is the number of bytes in file.
	have int64
	// validator identifies the version of the content that file holds, as If-Range takes it. It is empty if unknown.
	validator string
}

func (t *transfer) run(ctx context.Context, c *Client) (err error) {
	if t.have, err = t.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if t.VerifiedSize > 0 && t.have >= t.VerifiedSize {
		return nil
	}
	r := request{method: http.MethodGet, url: t.URL, header: t.Header, timeout: t.Timeout, prepare: t.setHeaders, read: t.read}
	for {
		before := t.have
		err := c.send(ctx, r)
		if refusal, ok := errors.AsType[*StatusError](err); ok && refusal.Status == http.StatusRequestedRangeNotSatisfiable &&
			t.canResume() {
			// The content is shorter than the file. Ask once more, for all of it.
			if err := t.truncate(); err != nil {
				return err
			}
			return c.send(ctx, r)
		}
		// A long download may break off many times. It gets new tries for as long as it advances.
		advanced := t.canResume() && t.have > before
		if !advanced || !isTransient(ctx, err) || errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if err := Sleep(ctx, c.Backoff); err != nil {
			return err
		}
	}
}

func (t *transfer) canResume() bool { return t.have > 0 && (t.VerifiedSize > 0 || t.validator != "") }

func (t *transfer) truncate() error {
	t.have = 0
	return t.file.Truncate(0)
}

// setHeaders asks for the rest of the content if that is safe, and otherwise for all of it.
func (t *transfer) setHeaders(h http.Header) {
	h.Set("Accept-Encoding", "identity") // Otherwise a .gz file might arrive unzipped.
	h.Del("Range")
	h.Del("If-Range")
	switch {
	case !t.canResume():
	case t.VerifiedSize > 0:
		h.Set("Range", fmt.Sprintf("bytes=%d-%d", t.have, t.VerifiedSize-1))
	default:
		h.Set("Range", fmt.Sprintf("bytes=%d-", t.have))
		h.Set("If-Range", t.validator)
	}
}

// read appends a response's body to the file.
func (t *transfer) read(resp *http.Response) error {
	total, err := t.accept(resp)
	if err != nil {
		return err
	}
	body := io.Reader(resp.Body)
	if t.Count != nil {
		body = t.Count(body, resp.ContentLength)
	}
	if t.VerifiedSize > 0 {
		total = t.VerifiedSize
		body = io.LimitReader(body, total-t.have)
	}
	if t.MaxBytes > 0 {
		body = io.LimitReader(body, t.MaxBytes+1-t.have)
	}
	// The bare Writer hides File.ReadFrom, which could report a failure to read as one of the file's.
	n, err := io.Copy(struct{ io.Writer }{t.file}, body)
	t.have += n
	switch {
	case t.MaxBytes > 0 && t.have > t.MaxBytes:
		return ErrTooLarge
	case t.have == total:
		return nil
	case err == nil && t.have < total:
		return fmt.Errorf("it ended after %d of %d bytes", t.have, total)
	}
	return err
}

// accept makes the file ready for a response's body. It returns the size of the whole content, or -1 if that is unknown.
func (t *transfer) accept(resp *http.Response) (total int64, err error) {
	switch resp.StatusCode {
	case http.StatusOK:
		t.validator = validatorOf(resp.Header)
		return resp.ContentLength, t.truncate()
	case http.StatusPartialContent:
		var first, last int64
		_, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
		// Some servers serve the range without looking at If-Range.
		changed := t.VerifiedSize == 0 && validatorOf(resp.Header) != t.validator
		if err != nil || first != t.have || changed {
			return 0, errors.Join(errBadRange, t.truncate())
		}
		return total, nil
	}
	return 0, Refused(resp.StatusCode)
}

// validatorOf returns a strong ETag or else a modification time, if the response has one that If-Range may carry.
func validatorOf(h http.Header) string {
	if tag := h.Get("ETag"); tag != "" {
		if strings.HasPrefix(tag, "W/") {
			return ""
		}
		return tag
	}
	// A file modified in the same second as it was served could change again and keep that time.
	modified, modifiedErr := http.ParseTime(h.Get("Last-Modified"))
	served, servedErr := http.ParseTime(h.Get("Date"))
	if modifiedErr != nil || servedErr != nil || !modified.Before(served) {
		return ""
	}
	return h.Get("Last-Modified")
}
