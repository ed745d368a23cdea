// Package webapi calls public HTTP services patiently: it retries what fails in
// passing, and waits for as long as a rate limit says.
package webapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// UserAgent names us to the services.
const UserAgent = "reprise (https://github.com/reprise-eval/reprise)"

const (
	tries   = 4
	timeout = 2 * time.Minute
	// longestWait is a little more than GitHub's window of an hour.
	longestWait = 65 * time.Minute
	maxBody     = 64 << 20
)

// A Client makes one request at a time, as GitHub asks. The zero value is ready.
type Client struct {
	// Progress, if set, is told of long waits.
	Progress io.Writer
	// Sleep replaces the real wait in tests.
	Sleep func(context.Context, time.Duration) error

	mu        sync.Mutex
	notBefore time.Time
}

// A Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do returns the first reply that is neither a rate limit nor a fault of the server's.
// Its errors hold no more of the address than the host.
func (c *Client) Do(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (Reply, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for try := 0; ; try++ {
		if err := c.wait(ctx, address.Host); err != nil {
			return Reply{}, err
		}
		reply, err := send(ctx, method, address, header, body)
		delay, stated := RetryAfter(reply.Header)
		switch {
		case err != nil:
			delay = time.Second << try
		case reply.limited(stated):
			err = errors.New("its rate limit was reached")
			if !stated {
				delay = time.Minute << try
			}
		case reply.Status >= 500 && reply.Status <= 504 && reply.Status != http.StatusNotImplemented:
			err, delay = Refused(reply.Status), max(delay, time.Second<<try)
		}
		// A reply that succeeds may also say that nothing is left.
		c.notBefore = time.Now().Add(delay)
		if err == nil {
			return reply, nil
		}
		if try == tries-1 || ctx.Err() != nil {
			return Reply{}, cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %w", address.Host, err))
		}
	}
}

func (c *Client) wait(ctx context.Context, host string) error {
	delay := time.Until(c.notBefore)
	switch {
	case delay <= 0:
		return nil
	case delay > longestWait:
		return fmt.Errorf("%s: its rate limit lasts until %s", host, c.notBefore.Format(time.DateTime))
	case delay > 10*time.Second && c.Progress != nil:
		fmt.Fprintf(c.Progress, "waiting %s for the rate limit of %s\n", delay.Round(time.Second), host)
	}
	if c.Sleep != nil {
		return c.Sleep(ctx, delay)
	}
	return Sleep(ctx, delay)
}

func (r Reply) limited(delayStated bool) bool {
	return r.Status == http.StatusTooManyRequests ||
		r.Status == http.StatusForbidden && (delayStated || bytes.Contains(bytes.ToLower(r.Body), []byte("rate limit")))
}

func send(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, WithoutURL(err)
	}
	req.Header = header.Clone()
	req.Header.Set("User-Agent", UserAgent)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return Reply{}, WithoutURL(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	if len(data) > maxBody {
		err = fmt.Errorf("its reply is over %d MiB", maxBody>>20)
	}
	return Reply{resp.StatusCode, resp.Header, data}, err
}

// WithoutURL drops the address from a request's error, since it may hold a login or a signature.
func WithoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// Refused is the error for an unwanted status.
func Refused(status int) error {
	return fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
}

var (
	exhausted = regexp.MustCompile(`\br\s*=\s*0\s*;\s*t\s*=\s*(\d{1,9})`)
	nextPage  = regexp.MustCompile(`<([^>]+)>[^<]*;\s*rel="?next\b`)
)

// RetryAfter reads how long to hold off from Retry-After, GitHub's X-RateLimit headers or Hugging Face's RateLimit.
func RetryAfter(h http.Header) (delay time.Duration, stated bool) {
	if seconds, err := strconv.ParseInt(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if when, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(when), true
	}
	// The other two are rounded to seconds.
	if reset, err := strconv.ParseInt(h.Get("X-RateLimit-Reset"), 10, 64); err == nil && h.Get("X-RateLimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)), 0) + time.Second, true
	}
	if m := exhausted.FindStringSubmatch(h.Get("RateLimit")); m != nil {
		seconds, _ := strconv.Atoi(m[1])
		return time.Duration(seconds+1) * time.Second, true
	}
	return 0, false
}

// Next returns the address of a list's next page, if there is one.
func (r Reply) Next() string {
	for _, link := range r.Header.Values("Link") {
		if m := nextPage.FindStringSubmatch(link); m != nil {
			return m[1]
		}
	}
	return ""
}

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
