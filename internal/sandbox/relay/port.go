package relay

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"time"
)

// Linux's results for EACCES and EADDRINUSE.
const (
	errAccess       = -13
	errAddressInUse = -98
)

// addressSize is that of a sockaddr_in.
const addressSize = 16

// A port is a socket inside a container, held open by a program that is launched again if it is killed.
type port struct {
	calls   calls
	launch  func() (io.ReadWriteCloser, error)
	kind    int
	address netip.AddrPort
	closed  chan struct{}

	mu      sync.Mutex
	process *process
	socket  int
}

// openPort opens a socket of the kind sockStream or sockDgram.
func openPort(arch, address string, kind int, launch func() (io.ReadWriteCloser, error)) (*port, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil || !at.Addr().Is4() {
		return nil, fmt.Errorf("%q is not an IPv4 address and a port", address)
	}
	o := &port{calls: architectures[arch].calls, launch: launch, kind: kind, address: at, closed: make(chan struct{})}
	if o.address, err = o.open(); err != nil {
		return nil, err
	}
	return o, nil
}

// run has serve use the socket until its program ends, and launches that again, until that fails or the port is closed.
func (o *port) run(serve func(p *process, socket int)) {
	defer func() { _ = o.Close() }()
	for {
		p, socket := o.current()
		serve(p, socket)
		p.end()
		select {
		case <-o.closed:
			return
		case <-time.After(50 * time.Millisecond):
		}
		if _, err := o.open(); err != nil {
			return
		}
	}
}

// open launches the program and has it bind the port's address. It returns that address, with the port that was chosen in place of 0.
func (o *port) open() (netip.AddrPort, error) {
	pipe, err := o.launch()
	if err != nil {
		return netip.AddrPort{}, err
	}
	p := newProcess(o.calls, pipe)
	defer time.AfterFunc(time.Minute, p.end).Stop()
	address := append(encodeAddress(o.address), addressSize, 0, 0, 0) // with its length, for getsockname
	fd := p.call(nil, nil, p.socket, afInet, o.kind|sockNonblock)
	// The calls are made in order, and any failure is negative.
	result := min(fd, p.call([]byte{1, 0, 0, 0}, nil, p.setsockopt, fd, solSocket, soReuseaddr, dataAddress, 4),
		p.bindWhenFree(fd, address))
	if result >= 0 && o.kind == sockStream {
		result = p.call(nil, nil, p.listen, fd, 1024)
	}
	if result >= 0 {
		result = p.call(address, address, p.getsockname, fd, dataAddress, dataAddress+addressSize)
	}
	if result < 0 {
		p.end()
		return netip.AddrPort{}, o.openError(result)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.process = p
	o.socket = fd
	if o.isClosed() {
		p.end()
	}
	return decodeAddress(address), nil
}

// bindWhenFree binds a socket. It tries for two seconds, since the program of a port that was just closed may not have ended.
func (p *process) bindWhenFree(fd int, address []byte) (result int) {
	for range 40 {
		result = p.call(address, nil, p.bind, fd, dataAddress, addressSize)
		if result != errAddressInUse {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return result
}

func (o *port) openError(result int) error {
	switch result {
	case errAccess:
		return fmt.Errorf("root in the container may not open %s", o.address)
	case errAddressInUse:
		return fmt.Errorf("%s is in use in the container", o.address)
	}
	return fmt.Errorf("%w before it could listen (error %d)", errEnded, -result)
}

func (o *port) current() (p *process, socket int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.process, o.socket
}

func (o *port) isClosed() bool {
	select {
	case <-o.closed:
		return true
	default:
		return false
	}
}

func (o *port) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.isClosed() {
		close(o.closed)
	}
	o.process.end()
	return nil
}

// encodeAddress returns a sockaddr_in.
func encodeAddress(a netip.AddrPort) []byte {
	ip := a.Addr().As4()
	return []byte{afInet, 0, byte(a.Port() >> 8), byte(a.Port()), ip[0], ip[1], ip[2], ip[3], addressSize - 1: 0}
}

func decodeAddress(sockaddr []byte) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(sockaddr[4:8])), binary.BigEndian.Uint16(sockaddr[2:]))
}
