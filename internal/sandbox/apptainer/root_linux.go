package apptainer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// A standing is who a container's commands are.
type standing int

const (
	// asCaller is the user who runs reprise, without capabilities. It is all that a set-user-ID install can give without user namespaces.
	asCaller standing = iota
	// asOnlyRoot is root of a user namespace that has no other user.
	asOnlyRoot
	// asSeveralUsers is root of a user namespace that also has the caller's subordinate ids.
	asSeveralUsers
)

// options returns the arguments of `apptainer exec` that give the standing.
func (who standing) options() []string {
	capabilities := []string{"--no-privs", "--add-caps", strings.Join(users.OneUserCapabilities, ",")}
	switch {
	case who == asCaller:
		return []string{"--no-privs"}
	case who == asSeveralUsers: // Apptainer then gives every capability, whatever it is asked
		return []string{"--fakeroot"}
	case os.Geteuid() == 0:
		return capabilities
	}
	return append(capabilities, "--fakeroot", "--ignore-subuid", "--ignore-fakeroot-command")
}

// start starts apptainer. With one user it inherits a filter that feigns changes of owner, which its own filters cannot do.
func (who standing) start(cmd *exec.Cmd) error {
	if who != asOnlyRoot {
		return cmd.Start()
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread and its filter end with the goroutine
		if err := feignOtherUsers(); err != nil {
			started <- fmt.Errorf("install a system call filter: %w", err)
			return
		}
		started <- cmd.Start()
	}()
	return <-started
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

// standingFor returns the best standing that this machine gives a spec.
func (b *Backend) standingFor(ctx context.Context, spec sandbox.Spec) (standing, error) {
	if spec.SeveralUsers {
		return asSeveralUsers, CheckUsers()
	}
	b.probing.Lock()
	defer b.probing.Unlock()
	if b.givesRoot == nil {
		err := b.try(ctx, asOnlyRoot)
		if ctx.Err() != nil {
			return asCaller, ctx.Err()
		}
		b.givesRoot = new(err == nil)
	}
	if *b.givesRoot {
		return asOnlyRoot, nil
	}
	return asCaller, nil
}

// addStandIns writes the users.StandIns from inside, where the image's links lead where they should.
func (s *box) addStandIns(ctx context.Context) error {
	const write = `while (($#)); do mkdir -p -- "${1%/*}" && rm -f -- "$1" && printf %s "$3" >"$1" && chmod "$2" "$1" || exit; ` +
		`shift 3; done`
	var args []string
	for _, file := range users.StandIns(s.spec.Image) {
		args = append(args, file.Path, fmt.Sprintf("%o", file.Mode), file.Content)
	}
	if err := s.main.RunScript(ctx, nil, nil, write, args...); err != nil {
		return fmt.Errorf("add sudo and the settings of apt: %w", err)
	}
	return nil
}
