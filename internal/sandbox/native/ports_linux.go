package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
)

func (s *box) Listen(ctx context.Context) (net.Listener, error) {
	listener, err := s.ListenAt(ctx, "127.0.0.1:0")
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: %w", sandbox.ErrLost, err)
	}
	return listener, err
}

// ListenAt implements sandbox.Binder.
func (s *box) ListenAt(ctx context.Context, address string) (net.Listener, error) {
	socket, err := s.openPort(ctx, address, pid1.Port{})
	if err != nil {
		return nil, err
	}
	defer func() { _ = socket.Close() }()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	go s.closeAtDeath(listener)
	return listener, nil
}

// ListenPacketAt implements sandbox.Binder.
func (s *box) ListenPacketAt(ctx context.Context, address string) (net.PacketConn, error) {
	socket, err := s.openPort(ctx, address, pid1.Port{UDP: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = socket.Close() }()
	conn, err := net.FilePacketConn(socket)
	if err != nil {
		return nil, err
	}
	go s.closeAtDeath(conn)
	return conn, nil
}

// openPort has the first process open a socket at an address. port says which kind.
func (s *box) openPort(ctx context.Context, address string, port pid1.Port) (*os.File, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || !parsed.Addr().IsLoopback() && !parsed.Addr().IsUnspecified() {
		return nil, fmt.Errorf("cannot listen at %q in the sandbox: it must be a loopback or wildcard IP address with a port", address)
	}
	port.IP = parsed.Addr().Unmap().AsSlice()
	port.Number = int(parsed.Port())
	request := pid1.Request{Verb: pid1.Listen, Port: port}
	conn, fds, err := s.ask(request)
	// A port that was just closed stays open in any process that was being forked, until that runs its program.
	for pause := time.Millisecond; errors.Is(err, syscall.EADDRINUSE) && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		conn, fds, err = s.ask(request)
	}
	if err != nil {
		return nil, fmt.Errorf("listen at %s in the sandbox: %w", address, err)
	}
	conn.Close()
	return os.NewFile(uintptr(fds[0]), "port"), nil
}

func (s *box) closeAtDeath(port io.Closer) {
	<-s.first.dead
	_ = port.Close()
}
