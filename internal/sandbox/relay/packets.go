package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"
)

// The layout of a datagram at dataAddress: a msghdr, its one iovec, the peer's address, and the payload.
const (
	iovecOffset   = 56
	peerOffset    = iovecOffset + 16
	payloadOffset = peerOffset + addressSize
	// payloadSize is more than a DNS query has.
	payloadSize = 4096
)

// A packetConn exchanges, on the host, the datagrams of a UDP port inside a container.
type packetConn struct {
	*port
	received chan packet
}

type packet struct {
	payload []byte
	from    net.Addr
}

// ListenPacket is Listen for UDP. The connection has no deadlines.
func ListenPacket(arch, address string, launch func() (io.ReadWriteCloser, error)) (net.PacketConn, error) {
	c := &packetConn{received: make(chan packet)}
	var err error
	if c.port, err = openPort(arch, address, sockDgram, launch); err != nil {
		return nil, err
	}
	go c.run(c.receive)
	return c, nil
}

// messageHeader returns what comes before the peer's address, for a payload of that size.
func messageHeader(size int) (header []byte) {
	msghdr := []int{dataAddress + peerOffset, addressSize, dataAddress + iovecOffset, 1, 0, 0, 0}
	for _, word := range append(msghdr, dataAddress+payloadOffset, size) {
		header = binary.LittleEndian.AppendUint64(header, uint64(word))
	}
	return header
}

// receive reads datagrams until the process ends.
func (c *packetConn) receive(p *process, socket int) {
	for {
		message := make([]byte, payloadOffset+payloadSize)
		n := p.whenReady(socket, pollIn, func() int { return p.call(messageHeader(payloadSize), message, p.recvmsg, socket, dataAddress) })
		if n < 0 || n > payloadSize {
			return
		}
		select {
		case c.received <- packet{message[payloadOffset:][:n], net.UDPAddrFromAddrPort(decodeAddress(message[peerOffset:]))}:
		case <-c.closed:
			return
		}
	}
}

func (c *packetConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case p := <-c.received:
		return copy(buffer, p.payload), p.from, nil
	case <-c.closed:
		return 0, nil, net.ErrClosed
	}
}

func (c *packetConn) WriteTo(payload []byte, to net.Addr) (int, error) {
	peer, isUDP := to.(*net.UDPAddr)
	if !isUDP || peer.IP.To4() == nil || len(payload) > payloadSize {
		return 0, errors.New("the relay sends only small datagrams, to IPv4 addresses")
	}
	message := append(append(messageHeader(len(payload)), encodeAddress(peer.AddrPort())...), payload...)
	p, socket := c.current()
	if p.call(message, nil, p.sendmsg, socket, dataAddress) < 0 {
		return 0, errors.New("the datagram was not sent")
	}
	return len(payload), nil
}

func (c *packetConn) LocalAddr() net.Addr              { return net.UDPAddrFromAddrPort(c.address) }
func (c *packetConn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (c *packetConn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (c *packetConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
