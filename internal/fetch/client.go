// Package fetch is the HTTP client for public services and downloads. It retries transient failures, waits out rate limits,
// gives up on stalled transfers and resumes broken ones. Its errors never hold more of a URL than the host.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const userAgent = "reprise (https://github.com/reprise-eval/reprise)"

const (
	tries = 4
	// stall is how long a server may send nothing.
	stall = 2 * time.Minute
	// longestWait is a little more than GitHub's rate-limit window of an hour.
	longestWait = 65 * time.Minute
	// errorPageBytes is how much is kept of the body of a response with an error status.
	errorPageBytes = 1 << 20
)

// A Client sends requests to one service. A rate limit that one request meets delays the others too.
// Change its fields only before the first request; it is then safe for concurrent use.
type Client struct {
	// Tries is how often a request is sent before it fails.
	Tries int
	// Backoff is the wait before the first retry. It doubles with each.
	Backoff time.Duration
	// RateLimitBackoff is the wait after a rate limit that names no time. It doubles with each try.
	RateLimitBackoff time.Duration
	// LongestWait is the longest rate limit that is waited out. A longer one is an error.
	LongestWait time.Duration
	// Transport carries the requests.
	Transport http.RoundTripper

	progress io.Writer
	stall    time.Duration
	sleep    func(context.Context, time.Duration) error

	// calls is held during Do.
	calls sync.Mutex

	mu        sync.Mutex
	notBefore time.Time // the end of the current rate limit
}

// NewClient returns a client with the default limits. It reports long waits to progress, which may be nil.
func NewClient(progress io.Writer) *Client {
	return &Client{
		Tries:            tries,
		Backoff:          time.Second,
		RateLimitBackoff: time.Minute,
		LongestWait:      longestWait,
		Transport:        http.DefaultTransport,
		progress:         progress,
		stall:            stall,
		sleep:            Sleep,
	}
}

// A StatusError is a response whose status the caller cannot use.
type StatusError struct {
	Reply
	rateLimited bool
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.Status, http.StatusText(e.Status))
}

func (e *StatusError) transient() bool {
	return e.rateLimited || e.Status >= http.StatusInternalServerError && e.Status != http.StatusNotImplemented
}

// Refused returns the error for an unwanted status.
func Refused(status int) error { return &StatusError{Reply: Reply{Status: status}} }

// A permanentError is a failure that another try would repeat.
type permanentError struct{ error }

// A request is one HTTP request, and the handling of its response.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	// timeout bounds each try. Zero means no bound.
	timeout time.Duration
	// prepare, if set, adjusts the header before each try.
	prepare func(http.Header)
	// read consumes a response whose status is not an error. If it fails, the request may be sent again.
	read func(*http.Response) error
}

// send tries a request until it succeeds, fails permanently, or has no tries left.
func (c *Client) send(ctx context.Context, r request) error {
	req, err := retryablehttp.NewRequestWithContext(ctx, r.method, r.url.String(), r.body)
	if err != nil {
		return permanentError{errors.New("the address is not valid")}
	}
	req.Header.Set("User-Agent", userAgent)
	for name, values := range r.header {
		req.Header[name] = values
	}
	try := -1
	prepare := func(req *http.Request) error {
		try++
		if r.prepare != nil {
			r.prepare(req.Header)
		}
		return c.awaitRateLimit(ctx, r.url.Host)
	}
	req.SetResponseHandler(func(resp *http.Response) error {
		defer resp.Body.Close()
		if err := c.checkStatus(resp, try); err != nil {
			return err
		}
		return r.read(resp)
	})
	if err := prepare(req.Request); err != nil {
		return err
	}
	_, err = c.newRetrier(r.timeout, prepare).Do(req)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return withoutURL(err)
}

// withoutURL removes the URL from an error of net/http's, since it may hold a login or a signature.
func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func (c *Client) newRetrier(timeout time.Duration, prepare retryablehttp.PrepareRetry) *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: transport{c.Transport, c.stall}, CheckRedirect: checkRedirect, Timeout: timeout},
		RetryMax:     c.Tries - 1,
		RetryWaitMin: c.Backoff,
		RetryWaitMax: time.Minute,
		// The response is withheld from the library, because awaitRateLimit honours Retry-After.
		Backoff: func(first, longest time.Duration, try int, _ *http.Response) time.Duration {
			return retryablehttp.DefaultBackoff(first, longest, try, nil)
		},
		CheckRetry: func(ctx context.Context, _ *http.Response, err error) (bool, error) {
			return isTransient(ctx, err), nil
		},
		PrepareRetry: prepare,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
}

// checkStatus records any rate limit that a response announces, and returns a *StatusError if its status is an error.
func (c *Client) checkStatus(resp *http.Response, try int) error {
	// A response that succeeds may also say that no request is left.
	delay, stated := retryAfter(resp.Header)
	c.delayRequests(delay)
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	page, _ := io.ReadAll(io.LimitReader(resp.Body, errorPageBytes)) // The status is the error, even if the page is cut short.
	reply := Reply{Status: resp.StatusCode, Header: resp.Header, Body: page}
	limited := isRateLimit(reply, stated)
	if limited && !stated {
		c.delayRequests(c.RateLimitBackoff << try)
	}
	return &StatusError{Reply: reply, rateLimited: limited}
}

// isTransient reports whether err is a failure that another try may not meet.
func isTransient(ctx context.Context, err error) bool {
	if err == nil || ctx.Err() != nil {
		return false
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.transient()
	}
	_, permanent := errors.AsType[permanentError](err)
	_, local := errors.AsType[*fs.PathError](err)
	if permanent || local {
		return false
	}
	// The library knows which failures of a connection last, such as an untrusted certificate.
	retry, _ := retryablehttp.DefaultRetryPolicy(ctx, nil, err)
	return retry
}
