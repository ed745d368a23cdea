package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// Nameserver is where, inside a sandbox, ServeDirect answers DNS.
const Nameserver = "127.0.0.1"

// webAddress is what every allowed name resolves to. A connection to it says which host it is for, in HTTP's Host or in TLS's hello.
var webAddress = netip.AddrFrom4([4]byte{127, 0, 2, 1})

// webIdleTimeout is how long ports 80 and 443 stay open after their last use. It is longer than programs remember an address.
const webIdleTimeout = 2 * time.Minute

// direct serves the programs that ignore the proxy variables.
type direct struct {
	*Gateway
	box sandbox.Binder

	// webMu guards the fields below.
	webMu sync.Mutex
	// closeWeb closes ports 80 and 443. It is nil unless they are open.
	closeWeb context.CancelFunc
	webUsers int
	webIdle  *time.Timer
}

// ServeDirect answers DNS in the sandbox, so that programs that ignore the proxy variables reach ports 80 and 443 of the allowed
// hosts. The same policy holds for them, and the same is recorded.
func (g *Gateway) ServeDirect(ctx context.Context, box sandbox.Binder) error {
	d := &direct{Gateway: g, box: box}
	queries, err := box.ListenPacketAt(ctx, Nameserver+":53")
	if err != nil {
		return err
	}
	d.closeWith(g.proxy.ctx, queries)
	d.spawn(func() { d.serveDNS(queries) })
	return nil
}

// useWeb has ports 80 and 443 open until done is called, and for webIdleTimeout more. They are not
// open all the time, because a server in the sandbox could then not listen on them.
func (d *direct) useWeb() (done func()) {
	d.webMu.Lock()
	defer d.webMu.Unlock()
	d.webUsers++
	if d.closeWeb == nil {
		var ctx context.Context
		ctx, d.closeWeb = context.WithCancel(d.proxy.ctx)
		var opening sync.WaitGroup
		opening.Go(func() { d.openWebPort(ctx, 80, d.serveAsSite) })
		opening.Go(func() { d.openWebPort(ctx, 443, d.serveTLS) })
		opening.Wait()
	}
	return sync.OnceFunc(func() {
		d.webMu.Lock()
		defer d.webMu.Unlock()
		d.webUsers--
		if d.webIdle == nil {
			d.webIdle = time.AfterFunc(webIdleTimeout, d.closeIdleWeb)
		}
		d.webIdle.Reset(webIdleTimeout)
	})
}

func (d *direct) closeIdleWeb() {
	d.webMu.Lock()
	defer d.webMu.Unlock()
	if d.webUsers == 0 && d.closeWeb != nil {
		d.closeWeb()
		d.closeWeb = nil
	}
}

func (d *direct) openWebPort(ctx context.Context, port uint16, serve func(net.Conn)) {
	listener, err := d.box.ListenAt(ctx, netip.AddrPortFrom(webAddress, port).String())
	if err != nil {
		d.proxy.trace.Record(trace.Note{Topic: "network", Text: fmt.Sprintf("port %d leads outside only through the proxy: %v", port, err)})
		return
	}
	d.accept(ctx, listener, func(client net.Conn) { serve(&webConn{Conn: client, done: d.useWeb()}) })
}

// A webConn keeps the web's ports open until it is closed.
type webConn struct {
	net.Conn
	done func()
}

func (c *webConn) Close() error {
	c.done()
	return c.Conn.Close()
}

// serveTLS forwards a connection, still encrypted, to the host that its hello names.
func (d *direct) serveTLS(client net.Conn) {
	var read bytes.Buffer
	to := destination{scheme: "https", port: 443}
	peek := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		to.host = network.Canonical(hello.ServerName)
		return nil, errors.ErrUnsupported
	}}
	ctx, cancel := context.WithTimeout(d.proxy.ctx, time.Minute)
	defer cancel()
	_ = tls.Server(mute{client, io.TeeReader(client, &read)}, peek).HandshakeContext(ctx) // It always fails, once the name is known.
	d.forward(client, io.MultiReader(&read, client), to)
}

// A mute connection is read through a reader, and sends nothing.
type mute struct {
	net.Conn
	reader io.Reader
}

func (c mute) Read(data []byte) (int, error) { return c.reader.Read(data) }
func (c mute) Write([]byte) (int, error)     { return 0, io.ErrClosedPipe }
