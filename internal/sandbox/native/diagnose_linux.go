package native

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// diagnose explains a refusal to make or use namespaces, and gives the fix, from
// the settings in the host's file system.
func diagnose(host fs.FS, cause error) error {
	setting := func(name string) string {
		value, _ := fs.ReadFile(host, "proc/sys/"+strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	exists := func(path string) bool { _, err := fs.Stat(host, path); return err == nil }
	set := func(name, value string) string {
		return fmt.Sprintf("Allow them with\n  sudo sysctl -w %[1]s=%[2]s\nand keep that after a restart with\n"+
			"  echo %[1]s=%[2]s | sudo tee -a /etc/sysctl.d/60-reprise.conf", name, value)
	}
	const (
		maximum  = "user.max_user_namespaces"
		debian   = "kernel.unprivileged_userns_clone"
		apparmor = "kernel.apparmor_restrict_unprivileged_userns"
	)
	var reasons []string
	if setting(maximum) == "0" {
		reasons = append(reasons, "This machine allows no user namespaces. "+set(maximum, "15000"))
	} else if errors.Is(cause, unix.ENOSPC) {
		return fmt.Errorf("%w\nThis user has as many namespaces as the machine allows. Run fewer trials at once, "+
			"or raise the limits that this lists:\n  sysctl -a -r 'user.max_.*_namespaces'", cause)
	}
	if setting(debian) == "0" {
		reasons = append(reasons, "This machine keeps user namespaces from ordinary users. "+set(debian, "1"))
	}
	if setting(apparmor) == "1" {
		reasons = append(reasons,
			"AppArmor keeps ordinary users from using user namespaces, as it does by default from Ubuntu 24.04. "+set(apparmor, "0"))
	}
	// A container shares the host's settings, and adds its own refusal to theirs.
	if (exists(".dockerenv") || exists("run/.containerenv")) && !errors.Is(cause, unix.ENOSPC) {
		reasons = append(reasons, "This is a container, and containers forbid namespaces by default. Start it with\n"+
			"  --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined\n"+
			"(with Podman, unmask=ALL in place of the last).")
	}
	if len(reasons) == 0 {
		reasons = []string{"This machine refuses user namespaces, and none of the usual settings says why. Check with\n" +
			"  unshare --user --map-root-user --mount --net --pid --fork --mount-proc true\n" +
			"A chroot, a seccomp filter, SELinux or systemd's RestrictNamespaces can each be the cause."}
	}
	return fmt.Errorf("%w\n%s", cause, strings.Join(reasons, "\n"))
}
