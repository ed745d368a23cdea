package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// halfOpenTimeout is how long a server may go on sending after the client has finished.
const halfOpenTimeout = time.Minute

// tunnelOpened is the answer to a CONNECT request that is granted.
const tunnelOpened = "HTTP/1.1 200 Connection established\r\n\r\n"

// tunnel serves a CONNECT request.
func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request, way route) {
	server, err := p.connect(r.Context(), way)
	if err != nil {
		unreachable(w, err)
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = server.Close()
		return
	}
	_, _ = io.WriteString(client, tunnelOpened) // If that fails, so does the copying.
	p.join(client, buffered.Reader, server)
}

func (p *proxy) connect(ctx context.Context, way route) (net.Conn, error) {
	if way.via != nil {
		return p.dialThrough(ctx, way)
	}
	return p.dialDirect(ctx, way)
}

// join copies both ways until the server or the gateway ends, and closes both connections. sent reads what the client sends.
func (p *proxy) join(client net.Conn, sent io.Reader, server net.Conn) {
	end := func() {
		_ = client.Close()
		_ = server.Close()
	}
	defer context.AfterFunc(p.ctx, end)()
	var upload sync.WaitGroup
	defer upload.Wait()
	defer end()
	upload.Go(func() {
		_, _ = io.Copy(server, sent)
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = server.SetReadDeadline(time.Now().Add(halfOpenTimeout))
	})
	_, _ = io.Copy(client, server)
}

// dialThrough opens a tunnel through the host's own proxy.
func (p *proxy) dialThrough(ctx context.Context, r route) (net.Conn, error) {
	defaultPort := defaultPorts[r.via.Scheme]
	if defaultPort == "" {
		return nil, fmt.Errorf("the host's proxy must be http or https, not %s", r.via.Scheme)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*dialTimeout)
	defer cancel()
	raw, err := p.out.dial(ctx, "tcp", net.JoinHostPort(r.via.Hostname(), cmp.Or(r.via.Port(), defaultPort)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := raw
	if r.via.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: r.via.Hostname()})
	}
	if err := requestTunnel(conn, r); err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

// requestTunnel sends a CONNECT request to the host's own proxy, and reads its answer.
func requestTunnel(conn net.Conn, r route) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: r.hostPort()}, Host: r.hostPort(), Header: http.Header{}}
	if user := r.via.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(oneByte{conn}), req)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the host's proxy answered %d", resp.StatusCode)
	}
	return nil
}

// oneByte keeps a buffered reader from taking what follows the headers, which belongs to the tunnel.
type oneByte struct{ io.Reader }

func (r oneByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
