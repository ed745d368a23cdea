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

	mu      sync.Mutex
	reached map[string]bool
}

// defaultPorts holds the port of each scheme that is served.
var defaultPorts = map[string]string{"http": "80", "https": "443"}

// routeKey is the context key under which a request carries its route to the transport.
type routeKey struct{}

func newProxy(ctx context.Context, policy network.Policy, rec trace.Recorder, out outside) *proxy {
	p := &proxy{ctx: ctx, policy: policy, trace: rec, out: out, reached: map[string]bool{}}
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

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tunnel := r.Method == http.MethodConnect
	scheme := r.URL.Scheme
	if tunnel {
		scheme = "https"
	}
	host := network.Canonical(r.URL.Hostname())
	port, err := strconv.ParseUint(cmp.Or(r.URL.Port(), defaultPorts[scheme]), 10, 16)
	if err != nil {
		port = 0
	}
	way, err := p.plan(r.Context(), scheme, host, uint16(port))
	_, denied := errors.AsType[denial](err)
	event := trace.Network{Host: plaintext.Line(host, 255), Port: int(port), Allowed: !denied}
	if !tunnel {
		// A query may hold credentials too.
		event.URL = plaintext.Line((&url.URL{Scheme: scheme, Host: r.URL.Host, Path: r.URL.Path}).String(), 2000)
	}
	if err != nil {
		event.Reason = err.Error()
	} else {
		p.mu.Lock()
		p.reached[host] = true
		p.mu.Unlock()
	}
	p.trace.Record(event)
	switch {
	case denied:
		http.Error(w, "reprise: "+event.Host+" is refused: "+event.Reason, http.StatusForbidden)
	case err != nil:
		unreachable(w, err)
	case tunnel:
		p.tunnel(w, r, way)
	default:
		p.plain.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, way)))
	}
}

func unreachable(w http.ResponseWriter, err error) {
	http.Error(w, "reprise: cannot connect: "+err.Error(), http.StatusBadGateway)
}
