package network

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A Service is one TCP port, such as a licence server's, that the user lets every sandbox reach whatever the task's policy.
type Service struct {
	// Host is the name that programs in the sandbox use.
	Host string
	Port uint16
	// Target is the name or address that the host dials.
	Target string
}

// ParseService reads HOST:PORT, or HOST:PORT=TARGET for a server that this machine knows by another name or by its address.
func ParseService(text string) (Service, error) {
	address, target, renamed := strings.Cut(text, "=")
	host, digits, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return Service{}, fmt.Errorf("%q is not a host and a port, such as licence.example.org:27000", text)
	}
	s := Service{Host: Canonical(host), Port: uint16(port), Target: Canonical(host)}
	if renamed {
		s.Target = Canonical(target)
	}
	if _, err := netip.ParseAddr(s.Host); err == nil && !s.IsLocalhost() {
		return Service{}, fmt.Errorf("%q: a sandbox reaches a server by name; give it one, as in licence:%d=%s", text, port, s.Host)
	}
	if !ValidName(s.Host) && !s.IsLocalhost() {
		return Service{}, fmt.Errorf("%q: %q is not a host name", text, host)
	}
	if _, err := netip.ParseAddr(s.Target); err != nil && !ValidName(s.Target) {
		return Service{}, fmt.Errorf("%q: %q is not a host name or an address", text, target)
	}
	return s, nil
}

// IsLocalhost reports whether programs in the sandbox look for the service on their own machine.
func (s Service) IsLocalhost() bool { return s.Host == "localhost" || s.Host == "127.0.0.1" }

// String returns the service as ParseService reads it.
func (s Service) String() string {
	text := fmt.Sprintf("%s:%d", s.Host, s.Port)
	if s.Target != s.Host {
		text += "=" + s.Target
	}
	return text
}
