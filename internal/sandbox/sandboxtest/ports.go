package sandboxtest

import (
	"fmt"
	"net"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// binder returns a sandbox as a Binder, or skips the test.
func (b Box) binder() sandbox.Binder {
	binder, ok := b.Sandbox.(sandbox.Binder)
	if !ok {
		b.tb.Skip("the backend opens no ports at chosen addresses")
	}
	return binder
}

func (s suite) listenAt(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	binder := box.binder()
	for _, c := range []struct{ address, dialled string }{
		{"0.0.0.0:443", "127.0.9.1"},
		{"0.0.0.0:443", "127.0.9.2"}, // the port is free again at once
		{"127.0.1.7:443", "127.0.1.7"},
	} {
		listener, err := binder.ListenAt(t.Context(), c.address)
		check(t, err)
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = fmt.Fprint(conn, c.address)
				_ = conn.Close()
			}
		}()
		box.Want(`cat </dev/tcp/`+c.dialled+`/443`, c.address)
		check(t, listener.Close())
	}
	taken, err := box.Listen(t.Context())
	check(t, err)
	defer func() { _ = taken.Close() }()
	for _, address := range []string{taken.Addr().String(), "192.0.2.1:80", "localhost:80", "127.0.0.1"} {
		if _, err := binder.ListenAt(t.Context(), address); err == nil {
			t.Errorf("%s was opened", address)
		}
	}
}

// nameServer shows a resolv.conf, and answers the lookups that follow it.
func (s suite) nameServer(t *testing.T) {
	dir := Folder(t, map[string]string{"resolv.conf": "nameserver 127.0.0.53\n"})
	box := s.start(t, sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir + "/resolv.conf", Target: "/etc/resolv.conf", ReadOnly: true}}})
	box.Want(`cat /etc/resolv.conf`, "nameserver 127.0.0.53")
	conn, err := box.binder().ListenPacketAt(t.Context(), "127.0.0.53:53")
	check(t, err)
	defer func() { _ = conn.Close() }()
	go answerLookups(conn, [4]byte{127, 0, 9, 1})
	box.Want(`getent ahosts data.example.org | grep -om1 '^[0-9.]*'`, "127.0.9.1")
}

// answerLookups answers every DNS query with one IPv4 address.
func answerLookups(conn net.PacketConn, address [4]byte) {
	const headerSize = 12
	for {
		message := make([]byte, 512)
		n, from, err := conn.ReadFrom(message)
		if err != nil || n < headerSize {
			return
		}
		// A response without errors, with one question and one answer.
		copy(message[2:], []byte{0x81, 0x80, 0, 1, 0, 1})
		// The question's name, type A, class IN, no time to live, and four bytes of data.
		message = append(message[:n], 0xc0, headerSize, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4)
		_, _ = conn.WriteTo(append(message, address[:]...), from)
	}
}
