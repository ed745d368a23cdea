package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"
)

// Limits on one try of a call to an API.
const (
	timeout = 2 * time.Minute
	maxBody = 64 << 20
)

// A Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do calls an API, and returns the first reply that is neither a rate limit nor a server error.
// A client makes one call at a time, as GitHub asks.
func (c *Client) Do(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (Reply, error) {
	c.calls.Lock()
	defer c.calls.Unlock()
	var reply Reply
	read := func(resp *http.Response) error {
		data, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
		if len(data) > maxBody {
			return permanentError{fmt.Errorf("its reply is over %d MiB", maxBody>>20)}
		}
		reply = Reply{Status: resp.StatusCode, Header: resp.Header, Body: data}
		return err
	}
	err := c.send(ctx, request{method: method, url: address, header: header, body: body, timeout: timeout, read: read})
	refusal, refused := errors.AsType[*StatusError](err)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return Reply{}, context.Cause(ctx)
	case refused && !refusal.transient():
		return refusal.Reply, nil
	case refused && refusal.rateLimited:
		return Reply{}, fmt.Errorf("%s: its rate limit was reached", address.Host)
	}
	return Reply{}, fmt.Errorf("%s: %w", address.Host, err)
}

var nextPage = regexp.MustCompile(`<([^>]+)>[^<]*;\s*rel="?next\b`)

// Next returns the address of a list's next page, if there is one.
func (r Reply) Next() string {
	for _, link := range r.Header.Values("Link") {
		if m := nextPage.FindStringSubmatch(link); m != nil {
			return m[1]
		}
	}
	return ""
}
