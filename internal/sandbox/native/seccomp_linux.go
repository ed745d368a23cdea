package native

import (
	"maps"
	"math"
	"slices"
	"sync"
	"syscall"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// deniedCalls reach parts of the kernel that no experiment needs, or that namespaces do not divide.
var deniedCalls = []string{
	"mount", "umount2", "pivot_root", "chroot", "setns", "unshare",
	"open_tree", "move_mount", "fsopen", "fsconfig", "fsmount", "fspick", "mount_setattr",
	"add_key", "request_key", "keyctl", "bpf", "perf_event_open", "userfaultfd", "fanotify_init",
	"open_by_handle_at", "init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load",
	"reboot", "swapon", "swapoff", "syslog", "acct", "quotactl", "quotactl_fd", "vhangup",
	"settimeofday", "clock_settime", "iopl", "ioperm", "modify_ldt", "uselib",
}

// absentCalls would get past the checks on arguments. They seem not to exist,
// so that libraries fall back on the older ones.
var absentCalls = []string{"clone3", "openat2", "io_uring_setup", "io_uring_enter", "io_uring_register"}

// chmodCalls set the permissions of a file that exists.
var chmodCalls = []string{"chmod", "fchmod", "fchmodat", "fchmodat2"}

// modeArgument is where each call that sets a file's permissions has them.
var modeArgument = map[string]uint32{
	"chmod":     1,
	"fchmod":    1,
	"fchmodat":  2,
	"fchmodat2": 2,
	"creat":     1,
	"mknod":     1,
	"mknodat":   2,
	"open":      2,
	"openat":    3,
}

// errno is the action that makes a call fail with e.
func errno(e unix.Errno) seccomp.Action { return seccomp.Action(unix.SECCOMP_RET_ERRNO | uint32(e)) }

// feign stands in for errno(0), which the library would turn into EPERM.
const feign = unix.Errno(0xfff)

// rules lists a profile's rules, for the system calls that this architecture has.
func rules(p profile, known map[string]int) []seccomp.SyscallGroup {
	always := func(e unix.Errno, names []string) seccomp.SyscallGroup {
		unknown := func(name string) bool { _, ok := known[name]; return !ok }
		return seccomp.SyscallGroup{Action: errno(e), Names: slices.DeleteFunc(slices.Clone(names), unknown)}
	}
	when := func(e unix.Errno, name string, conditions ...seccomp.Condition) seccomp.SyscallGroup {
		return seccomp.SyscallGroup{
			Action:             errno(e),
			NamesWithCondtions: []seccomp.NameWithConditions{{Name: name, Conditions: conditions}},
		}
	}
	not := func(argument uint32, value uint64) seccomp.Condition {
		return seccomp.Condition{Argument: argument, Operation: seccomp.NotEqual, Value: value}
	}
	anyOf := func(argument uint32, bits uint64) seccomp.Condition {
		return seccomp.Condition{Argument: argument, Operation: seccomp.BitsSet, Value: bits}
	}
	groups := []seccomp.SyscallGroup{
		// With several users chroot is allowed, as in a container. No other root is attached to the sandbox's own.
		always(unix.EPERM, slices.DeleteFunc(slices.Clone(deniedCalls), func(name string) bool {
			return name == "chroot" && p == severalUsers
		})),
		always(unix.ENOSYS, absentCalls),
		when(unix.EPERM, "clone", anyOf(0, unix.CLONE_NEWUSER)),
		when(unix.EPERM, "ioctl", intEquals(1, unix.TIOCSTI)...),
		when(unix.EPERM, "ioctl", intEquals(1, unix.TIOCLINUX)...),
		// Other families, vsock above all, are not confined to the network namespace.
		when(unix.EAFNOSUPPORT, "socket", not(0, unix.AF_UNIX), not(0, unix.AF_INET), not(0, unix.AF_INET6), not(0, unix.AF_NETLINK)),
		// Setting another process's limits could starve the first one.
		when(unix.EPERM, "prlimit64", anyOf(0, math.MaxUint32), not(2, 0)),
	}
	if p != severalUsers {
		groups = append(groups, always(feign, users.OwnerCalls))
	}
	if p == oneUser {
		groups = append(groups, always(feign, users.IdentityCalls))
	}
	// A set-user-ID file in a writable mount would, on the host, run as whoever runs reprise.
	for _, name := range slices.Sorted(maps.Keys(modeArgument)) {
		if p.handsOverChmod() && slices.Contains(chmodCalls, name) {
			continue
		}
		conditions := []seccomp.Condition{anyOf(modeArgument[name], unix.S_ISUID)}
		if name == "open" || name == "openat" { // whose mode means nothing unless they make a file
			conditions = append(conditions, anyOf(modeArgument[name]-1, unix.O_CREAT|unix.O_TMPFILE&^unix.O_DIRECTORY))
		}
		if _, ok := known[name]; ok {
			groups = append(groups, when(unix.EPERM, name, conditions...))
		}
	}
	return groups
}

// intEquals compares only the low half of an argument, as the kernel does for an int.
func intEquals(argument, value uint32) []seccomp.Condition {
	conditions := []seccomp.Condition{{Argument: argument, Operation: seccomp.BitsNotSet, Value: uint64(^value)}}
	for rest := value; rest != 0; rest &= rest - 1 {
		conditions = append(conditions, seccomp.Condition{Argument: argument, Operation: seccomp.BitsSet, Value: uint64(rest & -rest)})
	}
	return conditions
}

// filterProgram chains one small policy for each rule. In a single policy the
// library would compare an argument, once loaded, with the next rule's call
// number. It also gives foreign ABIs the default action, so we refuse those first.
func filterProgram(p profile) ([]bpf.Instruction, error) {
	native, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	const archOffset = 4
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(native.ID), SkipTrue: 1},
		bpf.RetConstant{Val: uint32(errno(unix.ENOSYS))},
	}
	for _, rule := range rules(p, native.SyscallNames) {
		policy := seccomp.Policy{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{rule}}
		part, err := policy.Assemble()
		if err != nil {
			return nil, err
		}
		if i := slices.Index(part, bpf.Instruction(bpf.RetConstant{Val: uint32(errno(feign))})); i >= 0 {
			part[i] = bpf.RetConstant{Val: uint32(errno(0))}
		}
		program = append(program, part[:len(part)-1]...) // in place of allowing, go on to the next
	}
	return append(program, bpf.RetConstant{Val: uint32(seccomp.ActionAllow)}), nil
}

// filters return the assembled filter that confines every command, by profile.
var filters = map[profile]func() ([]syscall.SockFilter, error){
	hostFolders:  sync.OnceValues(hostFolders.filter),
	oneUser:      sync.OnceValues(oneUser.filter),
	severalUsers: sync.OnceValues(severalUsers.filter),
}

func (p profile) filter() ([]syscall.SockFilter, error) {
	program, err := filterProgram(p)
	if err != nil {
		return nil, err
	}
	raw, err := bpf.Assemble(program)
	instructions := make([]syscall.SockFilter, len(raw))
	for i, r := range raw {
		instructions[i] = syscall.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	return instructions, err
}
