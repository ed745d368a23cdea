package pid1

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// raiseLoopback gives the loopback no second address, with which Open MPI 4 would refuse to use it.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer CloseAll(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// listen hands the host a socket, which stays in the network namespace that made it.
func listen(port Port, conn *Conn) error {
	fd, err := port.open()
	if errno, refused := errors.AsType[syscall.Errno](err); refused {
		return conn.Send(Reply{Refusal: errno})
	}
	defer CloseAll(fd)
	return conn.Send(Reply{}, fd)
}

// open returns a socket that is bound to the port and, unless it is for UDP, listening.
func (p Port) open() (fd int, err error) {
	family, address := p.address()
	kind := unix.SOCK_STREAM
	if p.UDP {
		kind = unix.SOCK_DGRAM
	}
	if fd, err = unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0); err != nil {
		return -1, err
	}
	if family == unix.AF_INET6 { // leaves the same port of IPv4 free
		err = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 1)
	}
	if err == nil && !p.UDP { // the port may be opened again while its closed connections linger
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}
	if err == nil {
		err = unix.Bind(fd, address)
	}
	if err == nil && !p.UDP {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		CloseAll(fd)
		return -1, err
	}
	return fd, nil
}

func (p Port) address() (family int, address unix.Sockaddr) {
	if len(p.IP) == 4 {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte(p.IP), Port: p.Number}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte(p.IP), Port: p.Number}
}
