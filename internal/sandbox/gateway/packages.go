package gateway

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox/mirror"
	"github.com/reprise-eval/reprise/internal/task/network"
)

func (p *proxy) newFront(settings *mirror.Settings, failure *failure) *mirror.Front {
	// Reading certificates takes longer than starting a sandbox, so that waits for the first request.
	transport := sync.OnceValue(func() *http.Transport {
		t := p.transport.Clone()
		t.TLSClientConfig = settings.TLS()
		context.AfterFunc(p.ctx, t.CloseIdleConnections)
		return t
	})
	return mirror.NewFront(p.ctx, mirror.Config{
		Settings: settings, Policy: p.policy, Public: &policed{proxy: p, transport: transport}, Fail: failure.set,
		Note: func(text string) { p.trace.Record(trace.Note{Topic: "packages", Text: text}) },
	})
}

// policed holds the front's own requests to the policy, and so every redirect that it follows.
type policed struct {
	*proxy
	transport func() *http.Transport
	// routes holds a recent route to each destination, which spares a lookup for each of a thousand small files.
	routes sync.Map
}

// routeLifetime is how long such a route is used.
const routeLifetime = time.Minute

func (t *policed) routeTo(to destination) (route, error) {
	plan := sync.OnceValues(func() (route, error) { return t.plan(t.ctx, to.scheme, to.host, to.port) })
	current, earlier := t.routes.LoadOrStore(to, plan)
	way, err := current.(func() (route, error))()
	switch {
	case earlier:
	case err != nil:
		t.routes.Delete(to)
	default:
		time.AfterFunc(routeLifetime, func() { t.routes.Delete(to) })
	}
	return way, err
}

func (t *policed) RoundTrip(r *http.Request) (*http.Response, error) {
	to := destinationOf(r.URL)
	to.url = "" // The path of a redirect may be signed.
	way, err := t.routeTo(to)
	if err != nil || !t.front.ServesHost(to.host) {
		t.record(to, err)
	}
	if _, denied := errors.AsType[denial](err); denied {
		body := io.NopCloser(strings.NewReader(to.refusal(err)))
		return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{}, Body: body, Request: r}, nil
	} else if err != nil {
		return nil, err
	}
	return t.transport().RoundTrip(r.WithContext(context.WithValue(r.Context(), routeKey{}, way)))
}

// packageURL returns a URL in canonical form if it is one for the front, and otherwise nil.
func (p *proxy) packageURL(u *url.URL) *url.URL {
	if port := u.Port(); p.front == nil || defaultPorts[u.Scheme] == "" || port != "" && port != defaultPorts[u.Scheme] {
		return nil
	}
	public := &url.URL{Scheme: u.Scheme, Host: network.Canonical(u.Hostname()), Path: u.Path, RawPath: u.RawPath, RawQuery: u.RawQuery}
	if !p.front.Serves(public) {
		return nil
	}
	return public
}

// servePackages hands a request to the front. The trace gets the public address, whether a mirror or the cache answers.
func (p *proxy) servePackages(w http.ResponseWriter, r *http.Request, public *url.URL) {
	to := destinationOf(&url.URL{Scheme: mirror.PublicScheme(public), Host: public.Host, Path: public.Path})
	answer := &statusWriter{ResponseWriter: w, report: func(status int) {
		// The audit must not take a file that was refused for one that was read.
		if status >= http.StatusBadRequest {
			p.record(to, fetch.Refused(status))
		} else {
			p.record(to, nil)
		}
	}}
	defer answer.note(http.StatusOK)
	r = r.Clone(r.Context())
	r.URL = public
	p.front.ServeHTTP(answer, r)
}

// A statusWriter reports a response's status before any of it is sent.
type statusWriter struct {
	http.ResponseWriter
	report func(status int)
	once   sync.Once
}

func (w *statusWriter) note(status int) { w.once.Do(func() { w.report(status) }) }

func (w *statusWriter) WriteHeader(status int) {
	w.note(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(data []byte) (int, error) {
	w.note(http.StatusOK)
	return w.ResponseWriter.Write(data)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// endsTLS reports whether a request opens a tunnel in which the gateway itself answers.
func (p *proxy) endsTLS(r *http.Request) bool {
	return r.Method == http.MethodConnect && p.front != nil && r.URL.Port() == "443" && p.front.EndsTLS(r.UserAgent(), r.URL.Hostname())
}

// serveInTunnel grants a CONNECT request, and serves the HTTPS requests that follow as a site would.
func (g *Gateway) serveInTunnel(w http.ResponseWriter) {
	certificate, err := selfSigned()
	if err != nil {
		unreachable(w, err)
		return
	}
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, tunnelOpened) // If that fails, so does the handshake.
	g.serveAsSite(tls.Server(client, &tls.Config{Certificates: []tls.Certificate{certificate}}))
}

// serveAsSite hands a connection to the server of sites, and returns at once.
func (g *Gateway) serveAsSite(client net.Conn) {
	one := &oneConnection{conn: client, addr: client.LocalAddr()}
	_ = g.sites.Serve(one) // It fails when it finds no second connection, and goes on serving the first.
	if one.conn != nil {
		_ = client.Close()
	}
}

// selfSigned returns a certificate that nothing trusts. uv is told not to check it: the connection never leaves this machine.
var selfSigned = sync.OnceValues(func() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{DNSNames: []string{"gateway.invalid"}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
})

// oneConnection is a listener that gives out one connection.
type oneConnection struct {
	conn net.Conn
	addr net.Addr
}

func (l *oneConnection) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.addr }
