package pid1

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	headerSize = 4
	maxFiles   = 3
)

// A Conn carries messages, each with a few open files, over a Unix socket.
// Messages are gobs because arguments and paths need not be UTF-8.
type Conn struct {
	socket  *os.File
	sending sync.Mutex
}

// Pair returns a connection and the descriptor of its other end.
func Pair() (*Conn, int, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, 0, os.NewSyscallError("socketpair", err)
	}
	return newConn(fds[0]), fds[1], nil
}

func newConn(fd int) *Conn { return &Conn{socket: Pollable(fd)} }

// Pollable wraps a descriptor so that deadlines and Close interrupt its reads and writes.
func Pollable(fd int) *os.File {
	_ = unix.SetNonblock(fd, true) // fails only on a bad descriptor, which the first use reports
	return os.NewFile(uintptr(fd), "sandbox")
}

// Send sends a message and copies of the descriptors. It is safe for concurrent use.
func (c *Conn) Send(message any, fds ...int) error {
	frame := bytes.NewBuffer(make([]byte, headerSize, 1024))
	if err := gob.NewEncoder(frame).Encode(message); err != nil {
		return err
	}
	data := frame.Bytes()
	binary.BigEndian.PutUint32(data, uint32(len(data)-headerSize))
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return err
	}

	c.sending.Lock()
	defer c.sending.Unlock()
	var sent int
	waitErr := raw.Write(func(fd uintptr) bool {
		sent, err = unix.SendmsgN(int(fd), data, rights, nil, unix.MSG_NOSIGNAL)
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return waitErr
	}
	if err == nil && sent < len(data) {
		_, err = c.socket.Write(data[sent:])
	}
	return err
}

// Receive reads the next message. The caller owns the descriptors.
func (c *Conn) Receive(message any) ([]int, error) {
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	var (
		header         [headerSize]byte
		rights         = make([]byte, unix.CmsgSpace(4*maxFiles))
		n, size, flags int
	)
	waitErr := raw.Read(func(fd uintptr) bool {
		n, size, flags, _, err = unix.Recvmsg(int(fd), header[:], rights, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return nil, waitErr
	}
	if err != nil {
		return nil, err
	}
	var fds []int
	if parts, err := unix.ParseSocketControlMessage(rights[:size]); err == nil && len(parts) > 0 {
		fds, _ = unix.ParseUnixRights(&parts[0])
	}
	err = c.readMessage(header, n, message)
	if err == nil && flags&unix.MSG_CTRUNC != 0 {
		err = unix.EMFILE
	}
	if err != nil {
		CloseAll(fds...)
		return nil, err
	}
	return fds, nil
}

// readMessage reads and decodes the rest of a message, of whose header n bytes have arrived.
func (c *Conn) readMessage(header [headerSize]byte, n int, message any) error {
	if _, err := io.ReadFull(c.socket, header[n:]); err != nil {
		return err
	}
	data := make([]byte, binary.BigEndian.Uint32(header[:]))
	if _, err := io.ReadFull(c.socket, data); err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(message)
}

// SendFile sends a message that is only a descriptor.
func (c *Conn) SendFile(fd int) error { return c.Send(true, fd) }

func (c *Conn) receiveFile() (int, error) {
	fds, err := c.Receive(new(bool))
	if err != nil {
		return 0, err
	}
	return fds[0], nil
}

// CloseWrite tells the other end that nothing more will be sent.
func (c *Conn) CloseWrite() {
	if raw, err := c.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.socket.Close() }

// CloseAll closes descriptors that hold no unwritten data.
func CloseAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
