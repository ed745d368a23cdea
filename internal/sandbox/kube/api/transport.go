package api

import (
	"context"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// newTransport returns a round tripper that logs in as config says, and the pool of connections beneath it.
//
// The pool is ours because client-go's closes every connection when a certificate is renewed, which would end the
// commands that are running. It speaks HTTP/1.1, as WebSockets need.
func newTransport(config *rest.Config) (http.RoundTripper, *http.Transport, error) {
	settings, err := config.TransportConfig()
	if err != nil {
		return nil, nil, err
	}
	if file := settings.BearerTokenFile; file != "" {
		// Unlike the default source, this one reads the file again as soon as its token is refused.
		settings.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(file)))
		settings.BearerToken = ""
		settings.BearerTokenFile = ""
	}
	tlsConfig, err := transport.TLSConfigFor(settings)
	if err != nil {
		return nil, nil, err
	}
	pool := &http.Transport{
		TLSClientConfig:       tlsConfig,
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		MaxIdleConnsPerHost:   16,
		IdleConnTimeout:       time.Minute,
		ResponseHeaderTimeout: time.Minute,
	}
	if settings.Proxy != nil {
		pool.Proxy = settings.Proxy
	}
	loggedIn, err := transport.HTTPWrappersForConfig(settings, pool)
	return cancellable{loggedIn}, pool, err
}

// cancellable returns when a request's context ends. client-go would go on waiting for a credential plugin that hangs.
type cancellable struct{ next http.RoundTripper }

func (c cancellable) RoundTrip(request *http.Request) (*http.Response, error) {
	type result struct {
		reply *http.Response
		err   error
	}
	ctx := request.Context()
	request = request.Clone(ctx) // the plugin's round tripper writes to the header
	results := make(chan result)
	go func() {
		reply, err := c.next.RoundTrip(request)
		select {
		case results <- result{reply, err}:
		case <-ctx.Done():
			if err == nil {
				_ = reply.Body.Close()
			}
		}
	}()
	select {
	case r := <-results:
		return r.reply, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
