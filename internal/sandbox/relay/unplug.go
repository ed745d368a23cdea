package relay

import (
	"fmt"
	"io"
)

// Unplug takes network devices down, and with them their routes, and then closes the stream.
// The stream is the input and output of the Program for arch, which needs NET_ADMIN.
func Unplug(arch string, stream io.ReadWriteCloser, devices []string) error {
	const nameSize, requestSize = 16, 40 // of a struct ifreq
	p := newProcess(architectures[arch].calls, stream)
	defer p.end()
	fd := p.call(nil, nil, p.socket, afInet, sockDgram)
	for _, device := range devices {
		request := make([]byte, requestSize) // the name, then flags of which none is set
		copy(request[:nameSize-1], device)
		if result := min(fd, p.call(request, nil, p.ioctl, fd, siocsifflags, dataAddress)); result < 0 {
			return fmt.Errorf("%s stayed up (error %d)", device, -result)
		}
	}
	return nil
}
