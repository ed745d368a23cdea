package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/hashicorp/yamux"
)

// A bindingBox is a box whose sandbox is a sandbox.Binder.
type bindingBox struct{ *box }

func (b *box) Listen(ctx context.Context) (net.Listener, error) { return b.listen(ctx, "") }

func (b bindingBox) ListenAt(ctx context.Context, address string) (net.Listener, error) {
	if address == "" {
		return nil, errors.New("cannot listen in the sandbox without an address")
	}
	return b.listen(ctx, address)
}

// openPort makes a call that lasts as long as a port is open, and returns the port's address.
func (b *box) openPort(ctx context.Context, request message) (*call, netip.AddrPort, error) {
	c, err := b.open(request)
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	reply, err := b.await(ctx, c)
	address, parseErr := netip.ParseAddrPort(reply.Address)
	if err := cmp.Or(err, parseErr); err != nil {
		_ = c.Close()
		return nil, address, err
	}
	return c, address, nil
}

// listen opens a TCP port. With no address, the sandbox chooses one.
func (b *box) listen(ctx context.Context, at string) (net.Listener, error) {
	c, address, err := b.openPort(ctx, message{Kind: listen, Address: at})
	if err != nil {
		return nil, err
	}
	l := &listener{call: c, address: net.TCPAddrFromAddrPort(address), connections: make(chan net.Conn), closed: make(chan struct{})}
	b.listeners.Store(address, l)
	go func() {
		_, _ = c.receive()
		b.listeners.CompareAndDelete(address, l)
		close(l.closed)
	}()
	return l, nil
}

// accept hands each of the server's streams to the listener that heads it.
func (b *box) accept() {
	for {
		stream, err := b.session.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			found, ok := b.listeners.Load(readAddress(stream))
			if ok {
				select {
				case found.(*listener).connections <- connection{stream}:
					return
				case <-found.(*listener).closed:
				}
			}
			_ = stream.Close()
		}()
	}
}

// readAddress reads the address that heads a stream. It is zero if the stream has ended.
func readAddress(stream io.Reader) netip.AddrPort {
	text := make([]byte, addressBytes)
	_, _ = io.ReadFull(stream, text)
	address, _ := netip.ParseAddrPort(strings.TrimSpace(string(text)))
	return address
}

type listener struct {
	call        *call
	address     net.Addr
	connections chan net.Conn
	closed      chan struct{}
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Close() error {
	_ = l.call.Close()
	<-l.closed
	return nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.connections:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// A connection is a stream whose Close, like a socket's, also ends reading.
type connection struct{ *yamux.Stream }

func (c connection) Close() error {
	_ = c.SetReadDeadline(time.Now())
	return c.Stream.Close()
}

func (b bindingBox) ListenPacketAt(ctx context.Context, at string) (net.PacketConn, error) {
	c, address, err := b.openPort(ctx, message{Kind: listenPacket, Address: at})
	if err != nil {
		return nil, err
	}
	p := &packetConn{call: c, address: net.UDPAddrFromAddrPort(address), packets: make(chan message, 256), closed: make(chan struct{})}
	go func() {
		defer close(p.closed)
		for m, err := c.receive(); err == nil; m, err = c.receive() {
			select {
			case p.packets <- m:
			default: // dropped, as by a socket whose buffer is full
			}
		}
	}()
	return p, nil
}

// A packetConn is a UDP port on the other machine. It has no deadlines.
type packetConn struct {
	call    *call
	address net.Addr
	packets chan message
	closed  chan struct{}
}

func (p *packetConn) ReadFrom(data []byte) (int, net.Addr, error) {
	select {
	case m := <-p.packets:
		from, err := netip.ParseAddrPort(m.Address)
		return copy(data, m.Data), net.UDPAddrFromAddrPort(from), err
	case <-p.closed:
		return 0, nil, net.ErrClosed
	}
}

func (p *packetConn) WriteTo(data []byte, to net.Addr) (int, error) {
	if err := p.call.send(message{Kind: packet, Data: data, Address: to.String()}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (p *packetConn) Close() error {
	_ = p.call.Close()
	<-p.closed
	return nil
}

func (p *packetConn) LocalAddr() net.Addr            { return p.address }
func (*packetConn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*packetConn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*packetConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
