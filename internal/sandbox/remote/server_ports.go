package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// addressBytes is the size of the listener's address, padded with spaces, that starts a connection's stream.
const addressBytes = 64

var errNoBinder = errors.New("the sandbox opens no ports at chosen addresses")

// listenAt opens a TCP port in a sandbox. With no address, the sandbox chooses one.
func listenAt(ctx context.Context, box sandbox.Sandbox, address string) (net.Listener, error) {
	if address == "" {
		return box.Listen(ctx)
	}
	binder, ok := box.(sandbox.Binder)
	if !ok {
		return nil, errNoBinder
	}
	return binder.ListenAt(ctx, address)
}

// listen opens a stream for each connection, until the call is closed.
func (s *server) listen(ctx context.Context, box sandbox.Sandbox, c *call, address string) {
	listener, err := listenAt(ctx, box, address)
	if err != nil {
		_ = c.send(failed(err))
		return
	}
	_ = c.send(message{Kind: done, Address: listener.Addr().String()})
	go func() {
		_, _ = c.receive()
		_ = listener.Close()
	}()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go s.carry(conn, listener.Addr())
	}
}

// carry copies both ways between a connection in the sandbox and a new stream to the client.
func (s *server) carry(conn net.Conn, address net.Addr) {
	defer conn.Close()
	stream, err := s.session.OpenStream()
	if err != nil {
		return
	}
	go func() {
		_, _ = fmt.Fprintf(stream, "%-*s", addressBytes, address)
		_, _ = io.Copy(stream, conn)
		_ = stream.Close() // which ends only this direction
	}()
	_, _ = io.Copy(conn, stream)
}

// relayPackets passes the packets of a UDP port both ways, until the call is closed.
func relayPackets(ctx context.Context, box sandbox.Sandbox, c *call, address string) {
	binder, ok := box.(sandbox.Binder)
	if !ok {
		_ = c.send(failed(errNoBinder))
		return
	}
	conn, err := binder.ListenPacketAt(ctx, address)
	if err != nil {
		_ = c.send(failed(err))
		return
	}
	_ = c.send(message{Kind: done, Address: conn.LocalAddr().String()})
	go func() {
		defer conn.Close()
		for m, err := c.receive(); err == nil; m, err = c.receive() {
			if to, err := netip.ParseAddrPort(m.Address); err == nil {
				_, _ = conn.WriteTo(m.Data, net.UDPAddrFromAddrPort(to)) // UDP may lose it anyway
			}
		}
	}()
	data := make([]byte, 64<<10)
	for {
		n, from, err := conn.ReadFrom(data)
		if err != nil || c.send(message{Kind: packet, Data: data[:n], Address: from.String()}) != nil {
			return
		}
	}
}
