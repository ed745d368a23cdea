package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// A world is a make-believe network: names resolve from a table, and every dial lands on one loopback server.
type world struct {
	server *httptest.Server
	via    *url.URL

	mu              sync.Mutex
	looked, dialled []string
}

var hostTable = map[string]string{
	"a.test": "203.0.113.1", "x.b.test": "203.0.113.2", "own.test": "203.0.113.99", "mixed.test": "10.0.0.1 203.0.113.3",
	"lab.test": "10.0.0.5", "loop.b.test": "::ffff:127.0.0.1", "link.test": "169.254.1.1", "slow.test": "2001:db8::dead 203.0.113.4",
}

func (w *world) outside() outside {
	note := func(list *[]string, entry string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		*list = append(*list, entry)
	}
	return outside{
		lookup: func(_ context.Context, name string) (addrs []netip.Addr, err error) {
			note(&w.looked, name)
			for addr := range strings.FieldsSeq(hostTable[name]) {
				addrs = append(addrs, netip.MustParseAddr(addr))
			}
			if addrs == nil {
				err = errors.New("no such host")
			}
			return addrs, err
		},
		dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			if strings.Contains(address, "dead") {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			note(&w.dialled, address)
			return net.Dial("tcp", w.server.Listener.Addr().String())
		},
		own:   func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP("203.0.113.99")}}, nil },
		proxy: func(*url.URL) (*url.URL, error) { return w.via, nil },
	}
}

func (w *world) start(t *testing.T, policy network.Policy) (*Gateway, *modeltest.Trace) {
	rec := &modeltest.Trace{}
	g := serve(listen(t), Config{Policy: policy, Trace: rec}, w.outside())
	t.Cleanup(g.Close)
	return g, rec
}

// exchange writes to the gateway, and reads until it hangs up.
func exchange(t *testing.T, g *Gateway, text string) string {
	conn, err := net.Dial("tcp", g.addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, text)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

const ending = " HTTP/1.1\r\nHost: elsewhere.test\r\nConnection: close\r\n\r\n"

func TestProxyPolicy(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "served "+r.Host)
	}))
	defer server.Close()
	none, public := network.Policy{}, network.Policy{Mode: network.Public}
	listed := network.Policy{Mode: network.Allowlist, Hosts: []string{"a.test", "*.b.test", "lab.test", "link.test", "192.168.7.0/24"}}
	for _, c := range []struct {
		policy       network.Policy
		host, dialed string // nothing is dialled if the host is refused
		looksUp      bool
	}{
		{none, "a.test", "", false},
		{none, "203.0.113.1", "", false},
		{listed, "A.Test.", "203.0.113.1", true},
		{listed, "x.b.test", "203.0.113.2", true},
		{listed, "mixed.test", "", false},
		{listed, "203.0.113.1", "", false},
		{listed, "loop.b.test", "", true},
		{listed, "lab.test", "10.0.0.5", true},
		{listed, "link.test", "", true},
		{listed, "192.168.7.9", "192.168.7.9", false},
		{public, "203.0.113.1", "203.0.113.1", false},
		{public, "mixed.test", "203.0.113.3", true},
		{public, "slow.test", "203.0.113.4", true},
		{public, "lab.test", "", true},
		{public, "own.test", "", true},
		{public, "127.0.0.1", "", false},
		{public, "0.0.0.0", "", false},
		{public, "100.64.0.1", "", false},
		{public, "[::ffff:10.0.0.1]", "", false},
		{public, "2130706433", "", false},
	} {
		for _, tunnel := range []bool{false, true} {
			w := &world{server: server}
			g, rec := w.start(t, c.policy)
			text := "GET http://user:secret@" + c.host + ":81/path?token=secret" + ending
			want := "served " + c.host
			if tunnel {
				text, want = "CONNECT "+c.host+":81"+ending, "served elsewhere.test"
				if c.dialed != "" {
					text += "GET /" + ending
				}
			}
			var dialled []string
			if c.dialed == "" {
				want = "403 Forbidden"
			} else {
				dialled = []string{c.dialed + ":81"}
			}
			what := fmt.Sprintf("%s %s (tunnel %v)", c.policy.Mode, c.host, tunnel)
			if got := exchange(t, g, text); !strings.Contains(got, want) {
				t.Errorf("%s: got %q", what, got)
			}
			g.Close()
			equal(t, what+": dialled", w.dialled, dialled)
			equal(t, what+": looked up", w.looked != nil, c.looksUp)
			equal(t, what+": hosts", len(g.Hosts()), len(dialled))
			events := modeltest.Recorded[trace.Network](rec)
			if len(events) != 1 || events[0].Allowed != (c.dialed != "") || events[0].Port != 81 ||
				strings.Contains(events[0].URL, "secret") {
				t.Errorf("%s: recorded %+v", what, events)
			}
		}
	}
}

func TestProxyChainsToTheHostsOwn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n%s for %s", r.RequestURI, r.Header.Get("Proxy-Authorization"))
		_ = conn.Close()
	}))
	defer server.Close()
	w := &world{server: server, via: &url.URL{Scheme: "http", User: url.UserPassword("u", "p"), Host: "proxy.test:3128"}}
	g, _ := w.start(t, network.Policy{Mode: network.Public})
	for request, want := range map[string]string{
		"GET http://a.test/x": "http://a.test/x for Basic dTpw", "CONNECT unresolved.test:443": "unresolved.test:443 for Basic dTpw",
		"CONNECT mixed.test:443": "403 Forbidden", "CONNECT intranet:443": "502 Bad Gateway",
	} {
		if got := exchange(t, g, request+ending); !strings.Contains(got, want) {
			t.Errorf("%s: got %q", request, got)
		}
	}
	g.Close()
	equal(t, "dialled", w.dialled, []string{"proxy.test:3128", "proxy.test:3128"})
}

func TestCloseEndsTunnels(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	g, _ := (&world{server: server}).start(t, network.Policy{Mode: network.Public})
	conn, err := net.Dial("tcp", g.addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "CONNECT a.test:443"+ending)
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	g.Close()
	rest, _ := io.ReadAll(conn)
	equal(t, "all that the tunnel carried", string(rest), "TTP/1.1 200 Connection established\r\n\r\n")
}
