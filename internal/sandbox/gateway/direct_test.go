package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox/mirror"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// ports stands in for a sandbox's loopback. It opens a free port of this machine in place of each address.
type ports struct{ sync.Map }

func (p *ports) ListenAt(_ context.Context, address string) (net.Listener, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		p.Store(address, l.Addr().String())
	}
	return l, err
}

func (p *ports) ListenPacketAt(_ context.Context, address string) (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err == nil {
		p.Store(address, conn.LocalAddr().String())
	}
	return conn, err
}

func (p *ports) dial(network, address string) (net.Conn, error) {
	actual, open := p.Load(address)
	if !open {
		return nil, fmt.Errorf("%s is not open", address)
	}
	return net.Dial(network, actual.(string))
}

func (p *ports) lookUp(ctx context.Context, name string) ([]string, error) {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return p.dial("udp", Nameserver+":53")
	}}
	return resolver.LookupHost(ctx, name+".")
}

func events(rec *modeltest.Trace) (lines []string) {
	for _, e := range modeltest.Recorded[trace.Network](rec) {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(e.Host, e.Port, e.URL, e.Allowed, e.Reason)), " "))
	}
	return lines
}

func TestProgramsWithoutAProxyAreHeldToThePolicy(t *testing.T) {
	hello := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "served "+r.Host) })
	for scheme, server := range map[string]*httptest.Server{"http": httptest.NewServer(hello), "https": httptest.NewTLSServer(hello)} {
		defer server.Close()
		w := &world{server: server}
		g, rec := w.start(t, network.Policy{Mode: network.Allowlist, Hosts: []string{"a.test", "*.b.test"}})
		box := new(ports)
		equal(t, "starting", g.ServeDirect(t.Context(), box), nil)
		for _, name := range []string{"mixed.test", "loop.b.test"} {
			if found, err := box.lookUp(t.Context(), name); err == nil {
				t.Errorf("%s resolves to %v", name, found)
			}
		}
		_, open := box.Load("127.0.2.1:80")
		equal(t, "port 80 is open before a name resolves", open, false)
		found, _ := box.lookUp(t.Context(), "a.test")
		equal(t, "the address", found, []string{"127.0.2.1"})

		// The address leads only where the policy allows, whichever name was looked up to get it.
		transport := server.Client().Transport.(*http.Transport)
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			return box.dial("tcp", "127.0.2.1:"+defaultPorts[scheme])
		}
		if scheme == "https" {
			transport.TLSClientConfig.InsecureSkipVerify = true
		}
		for _, host := range []string{"a.test", "mixed.test", "loop.b.test"} {
			var body []byte
			if resp, err := server.Client().Get(scheme + "://" + host + "/x"); err == nil {
				body, _ = io.ReadAll(resp.Body)
				_ = resp.Body.Close()
			}
			equal(t, scheme+" to "+host, string(body) == "served "+host, host == "a.test")
		}
		g.Close()
		equal(t, "dialled", w.dialled, []string{"203.0.113.1:" + defaultPorts[scheme]})
		equal(t, "a refused name was looked up", strings.Contains(fmt.Sprint(w.looked), "mixed"), false)
		recorded := strings.Join(events(rec), "\n")
		for _, want := range []string{
			"mixed.test 0 false looking it up: not among", "loop.b.test 0 false looking it up: a private address",
			map[string]string{"http": "a.test 80 http://a.test/x true", "https": "a.test 443 true"}[scheme],
			"loop.b.test " + defaultPorts[scheme],
		} {
			if !strings.Contains(recorded, want) {
				t.Errorf("the trace lacks %q:\n%s", want, recorded)
			}
		}
	}
}

func TestAServiceIsOnePortOfOneHost(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	w := &world{server: server}
	services := []network.Service{{Host: "licence", Port: 27000, Target: "lab.test"}, {Host: "link.test", Port: 80, Target: "link.test"}}
	g := serve(listen(t), Config{Services: services}, w.outside())
	defer g.Close()
	for address, want := range map[string]string{
		"licence:27000":  "404",
		"licence:22":     "403",
		"lab.test:27000": "403",
		"link.test:80":   "403",
	} {
		if got := exchange(t, g, "GET http://"+address+"/"+ending); !strings.HasPrefix(got, "HTTP/1.1 "+want) {
			t.Errorf("%s: got %q", address, got)
		}
	}
	equal(t, "dialled", w.dialled, []string{"10.0.0.5:27000"})
}

func TestPackagesAreTracedByTheirPublicAddressAndRedirectsArePoliced(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host, moved := strings.CutPrefix(r.URL.Path, "/to/"); moved {
			http.Redirect(w, r, (&url.URL{Scheme: "http", Host: host, Path: "/signed"}).String(), http.StatusFound)
		} else if r.URL.Path == "/absent" {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	hostTable["deb.debian.org"] = "203.0.113.11"
	defer delete(hostTable, "deb.debian.org")
	rec := &modeltest.Trace{}
	policy := network.Policy{Mode: network.Allowlist, Hosts: []string{"deb.debian.org", "*.b.test"}}
	g := serve(listen(t), Config{Policy: policy, Trace: rec, Mirrors: &mirror.Settings{}}, (&world{server: server}).outside())
	defer g.Close()
	for _, address := range []string{
		"deb.debian.org/to/x.b.test?q", "deb.debian.org/to/loop.b.test", "deb.debian.org/absent", "pypi.org/a",
	} {
		exchange(t, g, "GET http://"+address+ending)
	}
	equal(t, "the trace", events(rec), []string{
		"x.b.test 80 true", "deb.debian.org 80 http://deb.debian.org/to/x.b.test true",
		"loop.b.test 80 false a private address, or the host's own, that the task does not list",
		"deb.debian.org 80 http://deb.debian.org/to/loop.b.test true the server answered 403 Forbidden",
		"deb.debian.org 80 http://deb.debian.org/absent true the server answered 404 Not Found",
		"pypi.org 80 http://pypi.org/a false not among the task's allowed hosts",
	})
}
