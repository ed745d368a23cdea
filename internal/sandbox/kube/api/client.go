// Package api is the little of the Kubernetes API that sandboxes need: the pods of one
// namespace, and running a process in one. The official client would add 27 MB to the program.
package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

type object = map[string]any

// A Client talks to one namespace of one cluster. It is safe for concurrent use.
type Client struct {
	Server, Namespace string

	target    target
	transport *http.Transport
	http      *http.Client

	mu    sync.Mutex
	login *login
}

// Connect reads the kubeconfig, and contacts nothing. An empty name means the one that the kubeconfig has chosen.
func Connect(contextName, namespace string) (*Client, error) {
	t, err := findTarget(contextName)
	if err != nil {
		return nil, err
	}
	c := &Client{Server: strings.TrimSuffix(t.Server, "/"), Namespace: cmp.Or(namespace, t.namespace), target: t}
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.Insecure}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		l, err := c.currentLogin(request.Context())
		if err != nil {
			return nil, err
		}
		return &l.certificate, nil
	}
	if authority, err := material(t.AuthorityData, t.Authority, t.dir); err != nil || authority != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("the kubeconfig's certificate-authority for %s: %w",
				c.Server, cmp.Or(err, errors.New("it holds no certificate")))
		}
	}
	c.transport = &http.Transport{
		TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute, ResponseHeaderTimeout: time.Minute,
	}
	if t.Proxy != "" {
		c.transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(t.Proxy) }
	}
	c.http = &http.Client{Transport: c.transport, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
	return c, nil
}

func (c *Client) currentLogin(ctx context.Context) (*login, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.login; l == nil || !l.stale.IsZero() && time.Now().After(l.stale) {
		l, err := c.target.logIn(ctx)
		if err != nil {
			return nil, fmt.Errorf("log in to %s: %w", c.Server, err)
		}
		c.login = l
		c.transport.CloseIdleConnections() // they have shown the old certificate
	}
	return c.login, nil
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

// Passing reports whether the same request may succeed a little later.
func Passing(err error) bool {
	code := Code(err)
	return err != nil && (code == 0 || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError)
}

// authorized makes a request with the current login, and again with a new one if that is refused.
func (c *Client) authorized(ctx context.Context, request func(http.Header) error) (err error) {
	for range 2 {
		var l *login
		if l, err = c.currentLogin(ctx); err != nil {
			return err
		}
		header := http.Header{"User-Agent": {"reprise"}}
		if l.token != "" {
			header.Set("Authorization", "Bearer "+l.token)
		}
		if err = request(header); Code(err) != http.StatusUnauthorized {
			return err
		}
		c.mu.Lock()
		if c.login == l {
			c.login = nil
		}
		c.mu.Unlock()
	}
	return fmt.Errorf("%w; the kubeconfig's login has expired or is wrong", err)
}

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
	return c.authorized(ctx, func(header http.Header) error {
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
		} else if out == nil {
			out = new(json.RawMessage)
		}
		return json.NewDecoder(reply.Body).Decode(out)
	})
}

// Pods is the path of the namespace's pods.
func (c *Client) Pods() string { return "/api/v1/namespaces/" + url.PathEscape(c.Namespace) + "/pods" }
