package apptainer

import (
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// A standing is who a container's commands are.
type standing int

const (
	// asCaller is the user who runs reprise, without capabilities. It is all that can be had where reprise may make no user namespace.
	asCaller standing = iota
	// asOnlyRoot is root of a user namespace that has no other user.
	asOnlyRoot
	// asSeveralUsers is root of a user namespace that also has the caller's subordinate ids.
	asSeveralUsers
)

// capabilities returns those of the container's root.
func (s *box) capabilities() (names []string) {
	switch s.who {
	case asOnlyRoot:
		names = slices.Clone(users.OneUserCapabilities)
	case asSeveralUsers:
		names = slices.Concat(users.SeveralUsersCapabilities, s.spec.Capabilities)
	}
	return names
}

// feignOtherUsers makes the calling thread's changes of owner and of user succeed and do nothing.
func feignOtherUsers() error {
	native, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	const (
		load       = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equal      = unix.BPF_JMP | unix.BPF_JEQ
		archOffset = 4
	)
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	succeed := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO}
	program := []unix.SockFilter{{Code: load, K: archOffset}, {Code: equal, K: uint32(native.ID), Jt: 1}, allow, {Code: load}}
	for _, name := range slices.Concat(users.OwnerCalls, users.IdentityCalls) {
		if call, ok := native.SyscallNames[name]; ok {
			program = append(program, unix.SockFilter{Code: equal, K: uint32(call), Jf: 1}, succeed)
		}
	}
	program = append(program, allow)
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := syscall.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(filter))); errno != 0 {
		return errno
	}
	return nil
}

// hasOwnFilter reports whether Apptainer installed its filter, given the first process's status file.
func (who standing) hasOwnFilter(status string) bool {
	// Kernels before 5.9 do not count them.
	onlyOurs := who == asOnlyRoot && strings.Contains(status, "\nSeccomp_filters:\t1\n")
	return strings.Contains(status, "\nSeccomp:\t2") && !onlyOurs
}
