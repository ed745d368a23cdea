package gateway

import (
	"context"
	"io"
	"net"
	"net/netip"

	"golang.org/x/net/netutil"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// firstServiceAddress stands, inside a sandbox, for the first of the hosts that the user has named. Each has an address of its own.
var firstServiceAddress = netip.AddrFrom4([4]byte{127, 0, 3, 1})

// ServeServices opens the port of each of the Config's Services in the sandbox. It returns the lines that /etc/hosts needs.
func (g *Gateway) ServeServices(ctx context.Context, box sandbox.Binder) (hosts []string, err error) {
	addresses := map[string]netip.Addr{}
	opened := map[netip.AddrPort]bool{}
	next := firstServiceAddress
	for _, service := range g.proxy.services {
		switch _, known := addresses[service.Host]; {
		case service.IsLocalhost():
			addresses[service.Host] = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		case !known:
			addresses[service.Host] = next
			hosts = append(hosts, next.String()+" "+service.Host)
			next = next.Next()
		}
		address := netip.AddrPortFrom(addresses[service.Host], service.Port)
		if opened[address] {
			continue
		}
		opened[address] = true
		listener, err := box.ListenAt(ctx, address.String())
		if err != nil {
			return nil, err
		}
		to := destination{host: service.Host, port: service.Port}
		g.accept(g.proxy.ctx, listener, func(client net.Conn) { g.forward(client, client, to) })
	}
	return hosts, nil
}

// spawn runs a function that Close waits for, unless the gateway is closed. It reports whether it does.
func (g *Gateway) spawn(work func()) bool {
	if !g.enter() {
		return false
	}
	go func() {
		defer g.handlers.Done()
		work()
	}()
	return true
}

// closeWith closes a port when ctx ends, and before Close returns, so that the sandbox's next gateway can open it.
func (g *Gateway) closeWith(ctx context.Context, port io.Closer) {
	waiting := g.spawn(func() {
		<-ctx.Done()
		_ = port.Close()
	})
	if !waiting {
		_ = port.Close()
	}
}

// accept serves each of a listener's connections, until ctx ends.
func (g *Gateway) accept(ctx context.Context, listener net.Listener, serve func(net.Conn)) {
	listener = netutil.LimitListener(listener, maxConnections)
	g.closeWith(ctx, listener)
	g.spawn(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if !g.spawn(func() { serve(client) }) {
				_ = client.Close()
			}
		}
	})
}

// forward joins a connection to its destination if the policy allows that, and closes it otherwise.
func (g *Gateway) forward(client net.Conn, sent io.Reader, to destination) {
	defer client.Close()
	way, err := g.proxy.admit(g.proxy.ctx, to)
	if err != nil {
		return
	}
	if server, err := g.proxy.connect(g.proxy.ctx, way); err == nil {
		g.proxy.join(client, sent, server)
	}
}
