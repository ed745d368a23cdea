package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"
)

// A transport cancels a request once the server has sent nothing for the stall time.
type transport struct {
	next  http.RoundTripper
	stall time.Duration
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	watchdog := time.AfterFunc(t.stall, func() { cancel(fmt.Errorf("nothing arrived for %v", t.stall)) })
	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		watchdog.Stop()
		cancel(nil)
		return nil, err
	}
	resp.Body = &watchedBody{ReadCloser: resp.Body, ctx: ctx, cancel: cancel, watchdog: watchdog, stall: t.stall}
	// net/http would quote a malformed Location in its error, with any signature that it holds.
	if _, err := req.URL.Parse(resp.Header.Get("Location")); err != nil && resp.StatusCode/100 == 3 {
		resp.Body.Close()
		return nil, permanentError{errors.New("the server redirected to an address that is not valid")}
	}
	return resp, nil
}

// A watchedBody restarts its request's watchdog whenever bytes arrive.
type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	stall    time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.watchdog.Reset(b.stall)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.watchdog.Stop()
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// redirectsFollowed is the same as net/http's default.
const redirectsFollowed = 10

// publicHeaders are those that may go to any server. Any other could be a credential: Git LFS servers name their own.
var publicHeaders = []string{"Accept", "Accept-Encoding", "Content-Type", "If-Range", "Range", "User-Agent"}

// checkRedirect keeps credentials from following a redirect to another host or port, or from HTTPS to HTTP.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) >= redirectsFollowed {
		return permanentError{fmt.Errorf("stopped after %d redirects", redirectsFollowed)}
	}
	req.Header.Del("Referer") // It repeats the previous URL's query, which may be a signature.
	differs := func(earlier *http.Request) bool {
		return earlier.URL.Host != req.URL.Host || earlier.URL.Scheme == "https" && req.URL.Scheme != "https"
	}
	if slices.ContainsFunc(via, differs) {
		maps.DeleteFunc(req.Header, func(name string, _ []string) bool { return !slices.Contains(publicHeaders, name) })
	}
	return nil
}
