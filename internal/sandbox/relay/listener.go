package relay

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

// Linux's values of the socket constants, which the host's own may differ from.
const (
	afInet       = 2
	sockStream   = 1
	sockDgram    = 2
	sockNonblock = 0x800
	solSocket    = 1
	soReuseaddr  = 2
	fionread     = 0x541b
	siocsifflags = 0x8914
	msgNosignal  = 0x4000
	shutWrite    = 1
	shutBoth     = 2
)

// maxConnections keeps a container from using up the host's descriptors and memory.
const maxConnections = 600

// A listener accepts, on the host, the connections that are made to a port inside a container.
type listener struct {
	*port
	connections chan net.Conn
	slots       chan struct{}
}

// Listen opens a TCP port where launch runs the Program for arch, returning its standard input and output. The address is
// an IPv4 one, with port 0 for any. If something kills the program, it is launched again. Closing the listener ends its connections too.
func Listen(arch, address string, launch func() (io.ReadWriteCloser, error)) (net.Listener, error) {
	l := &listener{connections: make(chan net.Conn), slots: make(chan struct{}, maxConnections)}
	var err error
	if l.port, err = openPort(arch, address, sockStream, launch); err != nil {
		return nil, err
	}
	go l.run(l.serve)
	return l, nil
}

// serve accepts connections until the process ends.
func (l *listener) serve(p *process, socket int) {
	for {
		select {
		case l.slots <- struct{}{}:
		case <-l.closed:
			return
		}
		fd := p.whenReady(socket, pollIn, func() int { return p.call(nil, nil, p.accept4, socket, 0, 0, sockNonblock) })
		ours, theirs, err := socketPair()
		if err != nil {
			return
		}
		go func() {
			p.carry(fd, ours)
			<-l.slots
		}()
		if fd >= 0 {
			select {
			case l.connections <- theirs:
				continue
			case <-l.closed:
			}
		}
		_ = theirs.Close()
		return
	}
}

// carry copies both ways between a socket inside and one of the host.
func (p *process) carry(fd int, conn *net.UnixConn) {
	var inward sync.WaitGroup
	inward.Go(func() { p.copyIn(fd, conn) })
	p.copyOut(fd, conn)
	inward.Wait()
	_ = conn.Close()
	p.call(nil, nil, p.close, fd)
}

// copyIn copies from the host's socket to the one inside, and then shuts that down.
func (p *process) copyIn(fd int, conn *net.UnixConn) {
	buffer := make([]byte, 64<<10)
	_, err := io.CopyBuffer(sender{p, fd}, struct{ io.Reader }{conn}, buffer)
	how := shutWrite
	// An empty write fails if the host has closed its socket, and not only its own direction.
	if _, gone := conn.Write(nil); cmp.Or(err, gone) != nil {
		how = shutBoth
	}
	p.call(nil, nil, p.shutdown, fd, how)
}

// copyOut copies from the socket inside to the host's, until either ends.
func (p *process) copyOut(fd int, conn *net.UnixConn) {
	for {
		var data []byte
		n := p.whenReady(fd, pollIn, func() int {
			var waiting [4]byte
			p.call(nil, waiting[:], p.ioctl, fd, fionread, dataAddress)
			data = make([]byte, min(max(binary.LittleEndian.Uint32(waiting[:]), 1), maxData))
			return p.call(nil, data, p.read, fd, dataAddress, len(data))
		})
		if n == 0 {
			_ = conn.CloseWrite()
			return
		}
		if n < 0 || n > len(data) {
			_ = conn.Close()
			return
		}
		if _, err := conn.Write(data[:n]); err != nil {
			return // the host has closed, and what it sent is still to be delivered
		}
	}
}

// A sender writes to a socket inside the container.
type sender struct {
	*process
	fd int
}

func (s sender) Write(data []byte) (sent int, err error) {
	for sent < len(data) {
		rest := data[sent:]
		n := s.whenReady(s.fd, pollOut, func() int { return s.call(rest, nil, s.sendto, s.fd, dataAddress, len(rest), msgNosignal) })
		if n <= 0 || n > len(rest) {
			return sent, io.ErrClosedPipe
		}
		sent += n
	}
	return sent, nil
}

// socketPair is net.Pipe with buffers and half-closing.
func socketPair() (a, b *net.UnixConn, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	var ends [2]*net.UnixConn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "relay")
		conn, connErr := net.FileConn(file)
		ends[i], _ = conn.(*net.UnixConn)
		err = errors.Join(err, connErr, file.Close())
	}
	return ends[0], ends[1], err
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.connections:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }
