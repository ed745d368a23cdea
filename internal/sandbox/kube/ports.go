package kube

import (
	"context"
	"net"
)

// ListenAt implements sandbox.Binder.
func (s *box) ListenAt(_ context.Context, address string) (net.Listener, error) {
	return s.helper.ListenAt(s.arch, relayPath, address)
}

// ListenPacketAt implements sandbox.Binder.
func (s *box) ListenPacketAt(_ context.Context, address string) (net.PacketConn, error) {
	return s.helper.ListenPacketAt(s.arch, relayPath, address)
}
