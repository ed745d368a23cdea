package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox/mirror"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// proxy is the HTTP(S) proxy.
type proxy struct {
	ctx       context.Context
	policy    network.Policy
	trace     trace.Recorder
	out       outside
	transport *http.Transport
	plain     *httputil.ReverseProxy
	services  []network.Service
	// front is nil unless the gateway serves packages.
	front *mirror.Front

	mu      sync.Mutex
	reached map[string]bool
}

// defaultPorts holds the port of each scheme that is served.
var defaultPorts = map[string]string{"http": "80", "https": "443"}

// routeKey is the context key under which a request carries its route to the transport.
type routeKey struct{}

func newProxy(ctx context.Context, c Config, out outside, failure *failure) *proxy {
	p := &proxy{ctx: ctx, policy: c.Policy, trace: c.Trace, out: out, services: c.Services, reached: map[string]bool{}}
	if c.Mirrors != nil && !c.Policy.Offline() {
		p.front = p.newFront(c.Mirrors, failure)
	}
	p.transport = &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return r.Context().Value(routeKey{}).(route).via, nil },
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if r := ctx.Value(routeKey{}).(route); r.via == nil {
				return p.dialDirect(ctx, r)
			}
			return out.dial(ctx, network, address)
		},
		DisableCompression: true, MaxIdleConns: 32, IdleConnTimeout: time.Minute,
	}
	p.plain = &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: p.transport, ErrorLog: silentLog,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { unreachable(w, err) },
	}
	return p
}

func (p *proxy) hosts() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.reached))
}

func (p *proxy) close() {
	p.transport.CloseIdleConnections()
	if p.front != nil {
		p.front.Close()
	}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tunnel := r.Method == http.MethodConnect
	to := destinationOf(r.URL)
	if tunnel {
		to = destinationOf(&url.URL{Scheme: "https", Host: r.URL.Host})
		to.url = ""
	} else if public := p.packageURL(r.URL); public != nil {
		p.servePackages(w, r, public)
		return
	}
	way, err := p.admit(r.Context(), to)
	_, denied := errors.AsType[denial](err)
	switch {
	case denied:
		http.Error(w, to.refusal(err), http.StatusForbidden)
	case err != nil:
		unreachable(w, err)
	case tunnel:
		p.tunnel(w, r, way)
	default:
		p.plain.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, way)))
	}
}

// serveSite serves a request that was not meant for a proxy, and so names its host only in a header.
func (p *proxy) serveSite(w http.ResponseWriter, r *http.Request) {
	r.URL.Host = r.Host
	r.URL.Scheme = "http"
	if r.TLS != nil {
		r.URL.Scheme = "https"
	}
	p.ServeHTTP(w, r)
}

// A destination is what a program in the sandbox asks to reach.
type destination struct {
	scheme, host string
	// port is 0 if it is not valid.
	port uint16
	// url is known for HTTP that the gateway can read.
	url string
}

func destinationOf(u *url.URL) destination {
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16)
	if err != nil {
		port = 0
	}
	// A query may hold credentials too.
	bare := &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	return destination{scheme: u.Scheme, host: network.Canonical(u.Hostname()), port: uint16(port), url: bare.String()}
}

func (d destination) refusal(err error) string {
	return "reprise: " + plaintext.Line(d.host, 255) + " is refused: " + err.Error()
}

// admit decides whether and how a destination is reached, and records that.
func (p *proxy) admit(ctx context.Context, to destination) (route, error) {
	way, err := p.plan(ctx, to.scheme, to.host, to.port)
	p.record(to, err)
	return way, err
}

// record puts an attempt in the trace, with what kept it from succeeding, if anything.
func (p *proxy) record(to destination, err error) {
	_, denied := errors.AsType[denial](err)
	event := trace.Network{Host: plaintext.Line(to.host, 255), Port: int(to.port), URL: plaintext.Line(to.url, 2000), Allowed: !denied}
	if err != nil {
		event.Reason = err.Error()
	} else {
		p.mu.Lock()
		p.reached[to.host] = true
		p.mu.Unlock()
	}
	p.trace.Record(event)
}

func unreachable(w http.ResponseWriter, err error) {
	http.Error(w, "reprise: cannot connect: "+err.Error(), http.StatusBadGateway)
}
