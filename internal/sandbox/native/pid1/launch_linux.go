package pid1

import (
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A launch is the list of system calls that turn a fork of this process into a
// confined command. os/exec has no place for them, and running a helper program
// for each command would cost several times as much. The fork has no Go runtime,
// so every argument is laid out, and pinned, beforehand.
type launch struct {
	calls   []call
	clone   call
	command Command
	// capabilities are those that the command starts with.
	capabilities uint32
	pinner       runtime.Pinner
	// report is a pipe on which the fork writes its outcome if the program does not start.
	report  [2]int
	outcome outcome
}

// A call is a system call with its arguments.
type call struct {
	number uintptr
	args   [4]uintptr
}

// An outcome is the system call at which a launch failed, and its error.
type outcome struct {
	number uintptr
	errno  syscall.Errno
}

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags      uint64
	_          [3]uint64
	exitSignal uint64
	_          [5]uint64
	cgroup     uint64
}

// A startError is the command's own failure to start, with a shell's exit code for it.
type startError struct {
	code    int
	subject string
	cause   error
}

func (e *startError) Error() string { return fmt.Sprintf("%q: %v", e.subject, e.cause) }

// prepareThread sets what the calling thread's forks inherit. It keeps its
// capabilities, but no program can have more than the bounding set leaves.
func prepareThread(confinement Confinement) error {
	for capability := uintptr(0); ; capability++ {
		if confinement.Capabilities>>capability&1 != 0 {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && capability > 0 {
			break
		}
		if err != nil {
			return fmt.Errorf("drop capabilities: %w", err)
		}
	}
	if len(confinement.Cores) > 0 {
		var set unix.CPUSet
		for _, core := range confinement.Cores {
			set.Set(core)
		}
		if err := unix.SchedSetaffinity(0, &set); err != nil {
			return fmt.Errorf("choose processors: %w", err)
		}
	}
	if confinement.SeveralUsers {
		return nil
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// newLaunch lays out the calls that start a command. toWatcher is the socket for the listener of command.Watch, if that is set.
func newLaunch(command Command, stdio [3]int, toWatcher int, confinement Confinement, cgroups []int) (*launch, error) {
	if len(command.Args) == 0 || command.Args[0] == "" {
		return nil, &startError{127, "", errNotFound}
	}
	for _, text := range slices.Concat(command.Args, command.Env, []string{command.Dir}) {
		if strings.ContainsRune(text, 0) {
			return nil, &startError{126, command.Args[0], errors.New("an argument or variable contains a NUL byte")}
		}
	}
	l := &launch{command: command, capabilities: confinement.Capabilities, clone: call{unix.SYS_CLONE, [4]uintptr{uintptr(unix.SIGCHLD)}}}
	if err := unix.Pipe2(l.report[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}

	l.add(unix.SYS_SETSID)
	for target, fd := range stdio {
		l.add(unix.SYS_DUP3, uintptr(fd), uintptr(target))
	}
	if command.Terminal {
		l.add(unix.SYS_IOCTL, 0, unix.TIOCSCTTY)
	}
	for _, fd := range cgroups {
		if confinement.CgroupV2 {
			args := &cloneArgs{flags: unix.CLONE_INTO_CGROUP, exitSignal: uint64(unix.SIGCHLD), cgroup: uint64(fd)}
			l.clone = call{unix.SYS_CLONE3, [4]uintptr{pin(l, args), unsafe.Sizeof(*args)}}
		} else {
			l.add(unix.SYS_WRITE, uintptr(fd), l.text("0"), 1)
		}
		// Closed early, or a link to /proc/self/fd could make it the working directory.
		l.add(unix.SYS_CLOSE, uintptr(fd))
	}
	l.add(unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP)
	for resource, limit := range confinement.Rlimits {
		l.add(unix.SYS_PRLIMIT64, 0, uintptr(resource), pin(l, &unix.Rlimit{Cur: limit, Max: limit}))
	}
	// Without no_new_privs, installing a filter takes a capability that is given up below.
	l.pinner.Pin(&confinement.Filter[0])
	filter := &syscall.SockFprog{Len: uint16(len(confinement.Filter)), Filter: &confinement.Filter[0]}
	l.add(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, pin(l, filter))
	if command.Watch != nil {
		l.handOver(command.Watch, toWatcher)
	}
	if confinement.SeveralUsers {
		if err := l.runAs(stdio); err != nil {
			l.release()
			return nil, err
		}
	}
	sets := &[2]unix.CapUserData{{Effective: l.capabilities, Permitted: l.capabilities}}
	l.add(unix.SYS_CAPSET, pin(l, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), pin(l, sets))
	l.add(unix.SYS_CHDIR, l.text(command.Dir))

	defaultAction := pin(l, new(sigaction))
	for signal := unix.Signal(1); signal <= lastSignal; signal++ {
		if signal != unix.SIGKILL && signal != unix.SIGSTOP {
			l.add(unix.SYS_RT_SIGACTION, uintptr(signal), defaultAction, 0, sigsetSize)
		}
	}
	l.add(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, pin(l, new(unix.Sigset_t)), 0, sigsetSize)
	args := l.texts(command.Args)
	env := l.texts(l.command.Env)
	for _, program := range candidates(command) {
		l.add(unix.SYS_EXECVE, l.text(program), args, env)
	}
	return l, nil
}

// candidates lists the paths at which the command's program may be.
func candidates(command Command) (paths []string) {
	name := command.Args[0]
	if strings.Contains(name, "/") {
		return []string{name}
	}
	for _, variable := range command.Env {
		if dirs, ok := strings.CutPrefix(variable, "PATH="); ok {
			for dir := range strings.SplitSeq(dirs, ":") {
				paths = append(paths, path.Join(dir, name))
			}
		}
	}
	return paths
}

func (l *launch) add(number uintptr, args ...uintptr) {
	c := call{number: number}
	copy(c.args[:], args)
	l.calls = append(l.calls, c)
}

// pin keeps a value in place until the launch is released, and returns its address.
func pin[T any](l *launch, pointer *T) uintptr {
	l.pinner.Pin(pointer)
	return uintptr(unsafe.Pointer(pointer))
}

// text returns the address of a C string.
func (l *launch) text(s string) uintptr { return pin(l, &append([]byte(s), 0)[0]) }

// texts returns the address of an array of C strings that ends in a null pointer.
func (l *launch) texts(list []string) uintptr {
	pointers := make([]uintptr, len(list)+1)
	for i, s := range list {
		pointers[i] = l.text(s)
	}
	return pin(l, &pointers[0])
}

// fork starts the launch. The calling goroutine must be locked to its thread.
func (l *launch) fork() (int, error) {
	// No handler of Go's may run in the fork.
	var all, previous unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &previous); err != nil {
		return 0, err
	}
	pid, errno := l.forkAndRun()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &previous, nil) // as valid as the call above
	return int(pid), l.explain(outcome{l.clone.number, errno})
}

// forkAndRun returns only in the parent. The child must not allocate, grow its
// stack or call anything that might.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (l *launch) forkAndRun() (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(l.clone.number, l.clone.args[0], l.clone.args[1], 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	l.outcome = outcome{unix.SYS_EXECVE, unix.ENOENT}
	for i := range l.calls {
		c := &l.calls[i]
		_, _, errno = syscall.RawSyscall6(c.number, c.args[0], c.args[1], c.args[2], c.args[3], 0, 0)
		searching := c.number == unix.SYS_EXECVE
		if errno == 0 || searching && (errno == unix.ENOENT || errno == unix.ENOTDIR) {
			continue
		}
		l.outcome = outcome{c.number, errno}
		if !searching || errno != unix.EACCES {
			break
		}
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, uintptr(l.report[1]),
		uintptr(unsafe.Pointer(&l.outcome)), unsafe.Sizeof(l.outcome), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 126, 0, 0, 0, 0, 0)
	}
}

// failure returns why the program did not start, or nil if it did. Call it once the fork has exited.
func (l *launch) failure() error {
	var o outcome
	_, _ = unix.Read(l.report[0], unsafe.Slice((*byte)(unsafe.Pointer(&o)), unsafe.Sizeof(o))) // empty after a start
	return l.explain(o)
}

var errNotFound = errors.New("command not found")

// explain turns an outcome into a *startError if the command is to blame, and otherwise into a fault of the sandbox.
func (l *launch) explain(o outcome) error {
	switch {
	case o.errno == 0:
		return nil
	case o.number == unix.SYS_CHDIR:
		return &startError{126, l.command.Dir, fmt.Errorf("cannot enter the working directory: %w", o.errno)}
	case o.number == unix.SYS_EXECVE && o.errno == unix.ENOENT:
		return &startError{127, l.command.Args[0], errNotFound}
	case o.number == unix.SYS_EXECVE, o.errno == unix.EAGAIN, o.errno == unix.ENOMEM: // or the sandbox is at its limits
		return &startError{126, l.command.Args[0], o.errno}
	}
	return fmt.Errorf("confine the command: system call %d: %w", o.number, o.errno)
}

func (l *launch) release() {
	CloseAll(l.report[:]...)
	l.pinner.Unpin()
}
