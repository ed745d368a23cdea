package apptainer

import (
	"context"
	"net"
	"runtime"
)

// ListenAt implements sandbox.Binder.
func (s *box) ListenAt(_ context.Context, address string) (net.Listener, error) {
	return s.main.ListenAt(runtime.GOARCH, controlDir+"/relay", address)
}

// ListenPacketAt implements sandbox.Binder.
func (s *box) ListenPacketAt(_ context.Context, address string) (net.PacketConn, error) {
	return s.main.ListenPacketAt(runtime.GOARCH, controlDir+"/relay", address)
}
