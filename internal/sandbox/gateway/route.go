package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/reprise-eval/reprise/internal/task/network"
)

const dialTimeout = 10 * time.Second

// outside is the host's network, which tests replace.
type outside struct {
	lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
	own    func() ([]net.Addr, error)
	// proxy picks the host's own proxy for a URL, if it has one.
	proxy func(*url.URL) (*url.URL, error)
}

func hostNetwork() outside {
	return outside{
		lookup: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
		dial:  (&net.Dialer{Timeout: dialTimeout}).DialContext,
		own:   net.InterfaceAddrs,
		proxy: httpproxy.FromEnvironment().ProxyFunc(),
	}
}

// A route is a way to a host that the policy allows.
type route struct {
	host string
	port uint16
	// addrs are the addresses that were checked. They are dialled as they are, so a second answer from DNS changes nothing.
	addrs []netip.Addr
	// via is the host's own proxy, if the connection goes through it.
	via *url.URL
}

func (r route) hostPort() string { return net.JoinHostPort(r.host, strconv.Itoa(int(r.port))) }

// A denial is the policy's refusal, as opposed to a failure to connect.
type denial string

func (d denial) Error() string { return string(d) }

// plan decides whether and how a host is reached. A name that is not allowed is
// never looked up, since the query alone could carry data out.
func (p *proxy) plan(ctx context.Context, scheme, host string, port uint16) (route, error) {
	r := route{host: host, port: port}
	literal, err := netip.ParseAddr(host)
	isLiteral := err == nil
	service := slices.IndexFunc(p.services, func(s network.Service) bool { return s.Host == host && s.Port == port })
	switch {
	case service >= 0:
		return p.planService(ctx, p.services[service])
	case p.policy.Offline():
		return r, denial("the task has no network")
	case !isLiteral && !network.ValidName(host) || port == 0:
		return r, denial("not a valid host and port")
	case isLiteral && p.policy.Mode != network.Public && !p.policy.ListsAddr(literal), !isLiteral && !p.policy.AllowsName(host):
		return r, denial("not among the task's allowed hosts")
	}
	if r.via, err = p.out.proxy(&url.URL{Scheme: scheme, Host: r.hostPort()}); err != nil {
		return r, errors.New("the host's proxy setting is invalid")
	}
	named := !isLiteral && p.policy.ListsName(host)
	found := []netip.Addr{literal}
	if !isLiteral {
		if found, err = p.out.lookup(ctx, host); err != nil {
			// Behind a proxy there is often no DNS for the outside.
			if r.via != nil && (named || !looksLocal(host)) {
				return r, nil
			}
			return r, errUnresolved
		}
	}
	own, err := p.out.own()
	if err != nil {
		return r, fmt.Errorf("cannot list the host's own addresses: %w", err)
	}
	for _, addr := range found {
		addr = addr.Unmap()
		// A name that the task spells out may be a server of the lab's, but never a cloud's metadata service.
		vouched := named && !addr.IsLinkLocalUnicast() && !addr.IsUnspecified()
		if vouched || p.policy.ListsAddr(addr) || network.IsPublic(addr) && !isOwn(own, addr) {
			r.addrs = append(r.addrs, addr)
		}
	}
	// The host's proxy picks among the addresses itself, so all must be allowed.
	if len(r.addrs) == 0 || r.via != nil && len(r.addrs) < len(found) {
		return r, denial("a private address, or the host's own, that the task does not list")
	}
	return r, nil
}

// planService finds the way to a server that the user has named. It may be on a private network, and is never behind the host's proxy.
func (p *proxy) planService(ctx context.Context, s network.Service) (route, error) {
	r := route{host: s.Target, port: s.Port}
	literal, err := netip.ParseAddr(s.Target)
	found := []netip.Addr{literal}
	if err != nil {
		if found, err = p.out.lookup(ctx, s.Target); err != nil {
			return r, errUnresolved
		}
	}
	for _, addr := range found {
		addr = addr.Unmap()
		if !addr.IsLinkLocalUnicast() && !addr.IsUnspecified() {
			r.addrs = append(r.addrs, addr)
		}
	}
	if len(r.addrs) == 0 {
		return r, denial("a link-local or unspecified address")
	}
	return r, nil
}

var errUnresolved = errors.New("the name does not resolve")

// looksLocal reports whether a name has no dot, or ends in a domain that is used on private networks.
func looksLocal(name string) bool {
	dot := strings.LastIndex(name, ".")
	return dot < 0 || slices.Contains([]string{"localhost", "localdomain", "local", "internal", "lan", "arpa"}, name[dot+1:])
}

func isOwn(own []net.Addr, addr netip.Addr) bool {
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		n, ok := a.(*net.IPNet)
		return ok && n.IP.Equal(addr.AsSlice())
	})
}

// dialDirect connects to one of a route's addresses. It starts on the next if one is slow, as happens where IPv6 is dropped.
func (p *proxy) dialDirect(ctx context.Context, r route) (net.Conn, error) {
	const headStart = 300 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conns := make(chan net.Conn)
	failures := make(chan error, len(r.addrs))
	var err error
	for started, failed := 0, 0; failed < len(r.addrs); {
		var next <-chan time.Time
		if started < len(r.addrs) {
			address := netip.AddrPortFrom(r.addrs[started], r.port).String()
			started++
			next = time.After(headStart)
			go func() {
				conn, err := p.out.dial(ctx, "tcp", address)
				if err != nil {
					failures <- err
					return
				}
				select {
				case conns <- conn:
				case <-ctx.Done():
					_ = conn.Close()
				}
			}()
		}
		select {
		case conn := <-conns:
			return conn, nil
		case err = <-failures:
			failed++
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, err
}
