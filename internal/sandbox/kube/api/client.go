// Package api is the little of the Kubernetes API that sandboxes need: the pods of one
// namespace, and running a process in one. client-go loads the kubeconfig and logs in, which adds
// 4.5 MB to the program. The requests are made here, because its clientset would add 27 MB.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A Client talks to one namespace of one cluster. It is safe for concurrent use.
type Client struct {
	Server, Namespace string

	http *http.Client
	// pool holds the connections beneath http.
	pool *http.Transport
}

// Connect reads the kubeconfig, and contacts nothing. An empty name means the one that the kubeconfig has chosen.
func Connect(contextName, namespace string) (*Client, error) {
	config, ownNamespace, err := loadConfig(contextName)
	if err != nil {
		return nil, err
	}
	server := strings.TrimSuffix(config.Host, "/")
	roundTripper, pool, err := newTransport(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's certificates or login for %s: %w", server, err)
	}
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		Server:    server,
		Namespace: cmp.Or(namespace, ownNamespace),
		http:      &http.Client{Transport: roundTripper, CheckRedirect: noRedirect},
		pool:      pool,
	}, nil
}

// An Error is the server's refusal.
type Error struct {
	Code    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("the cluster answered %d: %s", e.Code, e.Message) }

// Code returns the HTTP status behind an error, or 0.
func Code(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return 0
}

// Transient reports whether the same request may succeed a little later.
func Transient(err error) bool {
	code := Code(err)
	return err != nil && (code == 0 || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError)
}

// authorized makes a request, and makes it once more if its login is refused, since the transport then renews that.
func (c *Client) authorized(request func(http.Header) error) (err error) {
	for range 2 {
		err = request(http.Header{"User-Agent": {"reprise"}})
		if Code(err) != http.StatusUnauthorized {
			return err
		}
		c.pool.CloseIdleConnections() // they have shown the old certificate
	}
	return fmt.Errorf("%w; the kubeconfig's login has expired or is wrong", err)
}

// refusal reads the *Error in a reply.
func refusal(reply *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10))
	var status struct{ Message string }
	_ = json.Unmarshal(text, &status) // a proxy answers in its own way
	return &Error{reply.StatusCode, plaintext.Line(cmp.Or(status.Message, string(text), reply.Status), 1000)}
}

// Do sends in as JSON, and decodes the reply into out. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	return c.authorized(func(header http.Header) error {
		request, err := http.NewRequestWithContext(ctx, method, c.Server+path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = header
		header.Set("Content-Type", "application/json")
		reply, err := c.http.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		if reply.StatusCode >= http.StatusMultipleChoices {
			return refusal(reply)
		}
		if out == nil {
			out = new(json.RawMessage)
		}
		return json.NewDecoder(reply.Body).Decode(out)
	})
}

// Pods is the path of the namespace's pods.
func (c *Client) Pods() string { return "/api/v1/namespaces/" + url.PathEscape(c.Namespace) + "/pods" }
