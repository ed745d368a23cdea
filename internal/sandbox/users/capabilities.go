package users

import "slices"

// The capabilities of root in an image. They hold only in the sandbox's own namespaces.
var (
	// OneUserCapabilities let installers write to read-only files of their own, and servers open their usual ports.
	OneUserCapabilities = []string{"DAC_OVERRIDE", "FOWNER", "FSETID", "NET_BIND_SERVICE"}
	// SeveralUsersCapabilities are Docker's default ones, less MKNOD, SETFCAP and AUDIT_WRITE.
	SeveralUsersCapabilities = slices.Concat(OneUserCapabilities,
		[]string{"CHOWN", "KILL", "SETGID", "SETUID", "SETPCAP", "NET_RAW", "SYS_CHROOT"})
)

// The system calls that succeed and do nothing in an image with one user.
var (
	// OwnerCalls are made by tar, cp and dpkg, which expect root to be able to keep any owner, and fail if it cannot.
	OwnerCalls = []string{"chown", "fchown", "lchown", "fchownat"}
	// IdentityCalls are made by the scripts of packages, which give up root before some steps.
	IdentityCalls = []string{"setuid", "setgid", "setreuid", "setregid", "setresuid", "setresgid", "setgroups"}
)
