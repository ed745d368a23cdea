package docker

import (
	"context"
	"net"
)

// ListenAt implements sandbox.Binder.
func (b *box) ListenAt(_ context.Context, address string) (net.Listener, error) {
	return b.main.ListenAt(b.engine.version.Arch, relayPath, address)
}

// ListenPacketAt implements sandbox.Binder.
func (b *box) ListenPacketAt(_ context.Context, address string) (net.PacketConn, error) {
	return b.main.ListenPacketAt(b.engine.version.Arch, relayPath, address)
}
