package native

import (
	"fmt"
	"strings"
)

// The capabilities that root can have in an image, by Linux's numbers. They hold only in the sandbox's own namespaces.
//
// SYS_PTRACE and SYS_ADMIN would reach the first process, and SETFCAP the host, through a file in a writable mount.
var capabilityNumbers = map[string]int{
	"CHOWN": 0, "DAC_OVERRIDE": 1, "FOWNER": 3, "FSETID": 4, "KILL": 5, "SETGID": 6, "SETUID": 7, "SETPCAP": 8,
	"NET_BIND_SERVICE": 10, "NET_ADMIN": 12, "NET_RAW": 13, "SYS_CHROOT": 18,
}

// CheckCapabilities says if one of the names in a Spec.Capabilities cannot be given.
func CheckCapabilities(names []string) error {
	for _, name := range names {
		if _, known := capabilityNumbers[plainCapability(name)]; !known {
			return fmt.Errorf("only a container engine can give the capability %s; use --sandbox docker or podman", name)
		}
	}
	return nil
}

func plainCapability(name string) string { return strings.TrimPrefix(strings.ToUpper(name), "CAP_") }

// capabilitySet returns one bit for each of the capabilities, which have been checked.
func capabilitySet(names []string) (set uint32) {
	for _, name := range names {
		set |= 1 << capabilityNumbers[plainCapability(name)]
	}
	return set
}
