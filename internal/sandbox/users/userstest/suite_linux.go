package userstest

import (
	"bytes"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

// Run holds a backend, which starts every sandbox with SeveralUsers, to what tasks expect of a container's users.
func Run(t *testing.T, backend sandbox.Backend) {
	for name, test := range map[string]func(*testing.T, sandbox.Backend){
		"Accounts": testAccounts, "Separation": testSeparation, "Tools": testUserTools, "Firewall": testFirewall,
		"HandBack": testHandBack,
	} {
		t.Run(name, func(t *testing.T) { test(t, backend) })
	}
}

// want runs a script as a user.
func want(t *testing.T, box sandboxtest.Box, user, script, output string) {
	t.Helper()
	cmd := sandbox.Shell(script)
	cmd.User = user
	if got, exit := box.Run(cmd); exit.Code != 0 || strings.TrimSpace(got) != output {
		t.Errorf("as %q: %s\nexited %d and printed %q, want %q", user, script, exit.Code, got, output)
	}
}

func testAccounts(t *testing.T, backend sandbox.Backend) {
	box := sandboxtest.Start(t, backend, sandbox.Spec{User: "solver"})
	const who = `echo $(id -u) $(id -G) $HOME >/dev/stdout`
	want(t, box, "", who, "1001 1001 2000 /home/solver")
	want(t, box, "root", who, "0 0 /root")
	want(t, box, "1001:lab", who, "1001 2000 /home/solver")
	want(t, box, "59999", who, "59999 0 /")
	want(t, box, "root", `cd /home/solver; stat -c '%n %u:%g %a' . notes foreign /usr/bin/su /usr/bin/chage /tmp`,
		". 1001:1001 750\nnotes 1001:2000 460\nforeign 65534:0 644\n/usr/bin/su 0:0 4755\n/usr/bin/chage 0:42 2755\n/tmp 0:0 1777")
	for _, user := range []string{"absent", "solver:absent", "4294967295", "4000000000"} {
		if output, exit := box.Run(sandbox.Command{Args: []string{"true"}, User: user}); exit.Code != 126 {
			t.Errorf("as %s: got %+v, %q", user, exit, output)
		}
	}
	if output, _ := box.Run(sandbox.Command{
		Args:     []string{"sh", "-c", `stat -c %U $(tty)`},
		Terminal: &sandbox.Terminal{},
	}); !strings.Contains(output, "solver") {
		t.Errorf("the terminal belongs to %q", output)
	}
}

func testSeparation(t *testing.T, backend sandbox.Backend) {
	box := sandboxtest.Start(t, backend, sandbox.Spec{})
	box.Want(`mkdir /tests; echo 42 >/tests/answer; chmod 700 /tests; sleep 1000 & echo $! >/tmp/verifier`, "")
	for _, script := range []string{
		`cat /tests/answer`, `chmod 777 /tests`, `chmod 4777 /tests`, `kill $(</tmp/verifier)`, `cat /proc/$(</tmp/verifier)/environ`,
		`touch /usr/bin/new`, `cat /etc/shadow`, `setpriv --reuid 0 true`, `sudo -n true`, `chown 0 ~`,
	} {
		want(t, box, "solver", `! (`+script+`) 2>/dev/null`, "")
	}
	want(t, box, "solver", `grep CapEff /proc/self/status; cp /bin/sleep ~; chmod 4755 ~/sleep; stat -c %a ~/sleep`,
		"CapEff:\t0000000000000000\n4755")
	// A timeout and a halt reach every user's processes.
	cmd := sandbox.Shell(`setsid runuser -u solver sleep 2000 & sleep 2000`)
	cmd.Timeout = 200 * time.Millisecond
	box.Run(cmd)
	box.Want(`! grep -sqa 'sleep.2[0]00' /proc/[0-9]*/cmdline`, "")
}

func testUserTools(t *testing.T, backend sandbox.Backend) {
	box := sandboxtest.Start(t, backend, sandbox.Spec{})
	box.Want(`runuser -u solver -- id -un; su - solver -c pwd; setpriv --reuid 65532 --regid 65532 --clear-groups `+
		`--bounding-set -all id -u`,
		"solver\n/home/solver\n65532")
	box.Want(`useradd -m new && touch /tmp/f && chown new:lab /tmp/f && stat -c %U:%G /tmp/f /home/new`, "new:lab\nnew:new")
	box.Want(`runuser -u solver -- strace -f -e trace=execve -o /tmp/trace /bin/true; grep -c '"/bin/true", .* = 0' /tmp/trace`, "1")
	box.Want(`mkdir /jail; chroot /jail /absent 2>/dev/null; echo $?`, "127")
}

func testFirewall(t *testing.T, backend sandbox.Backend) {
	const rule = ` -A OUTPUT -m owner --uid-owner solver -j REJECT`
	sandboxtest.Start(t, backend, sandbox.Spec{}).Refuses("iptables" + rule)
	box := sandboxtest.Start(t, backend, sandbox.Spec{Capabilities: []string{"NET_ADMIN"}})
	listener, err := box.Listen(t.Context())
	check(t, err)
	dial := `(: <>/dev/tcp/` + strings.Replace(listener.Addr().String(), ":", "/", 1) + `) 2>/dev/null; echo $?`
	want(t, box, "solver", dial, "0")
	// A kernel may have either of the two interfaces.
	box.Want("iptables"+rule+" 2>/dev/null || iptables-legacy"+rule, "")
	want(t, box, "solver", dial, "1")
	want(t, box, "root", dial, "0")
	if _, err := backend.Start(t.Context(), sandbox.Spec{Capabilities: []string{"SYS_ADMIN"}}); err == nil {
		t.Error("SYS_ADMIN was given")
	}
}

// leavePrivateFiles is a script that leaves files which only their owner can reach.
const leavePrivateFiles = `umask 077; mkdir -p $(printf 'd/%.0s' {1..100}); echo secret >d/file; ln -s / d/link; chmod 0 d/file d`

func testHandBack(t *testing.T, backend sandbox.Backend) {
	work := t.TempDir()
	spec := sandbox.Spec{Workdir: "/work", Mounts: []sandbox.Mount{{Source: work, Target: "/work"}}}
	running := sandboxtest.Start(t, backend, spec)
	running.Want(`chown solver /work; chmod 755 /home/solver`, "")
	want(t, running, "solver", `for dir in /work /tmp; do (cd $dir; `+leavePrivateFiles+`); done`, "")
	check(t, running.Halt(t.Context()))
	if text, err := os.ReadFile(work + "/d/file"); string(text) != "secret\n" {
		t.Errorf("after a halt the host read %q: %v", text, err)
	}
	next, err := running.Restart(t.Context(), spec)
	check(t, err)
	var output bytes.Buffer
	_, err = next.Exec(t.Context(), sandbox.Command{Args: strings.Fields("stat -c %U:%a /work /tmp/d /home/solver"), Stdout: &output})
	if got := output.String(); err != nil || !strings.HasPrefix(got, "solver:") || !strings.HasSuffix(got, "solver:0\nsolver:755\n") {
		t.Errorf("after a restart: got %q, %v", got, err)
	}
	check(t, next.Close())
	wantOurs(t, work)
}

// Orphan checks that files go back to the host's user when abandon has done to a sandbox what the host's death does.
func Orphan(t *testing.T, backend sandbox.Backend, abandon func(sandbox.Sandbox)) {
	work := t.TempDir()
	box := sandboxtest.Start(t, backend, sandbox.Spec{Workdir: "/work", Mounts: []sandbox.Mount{{Source: work, Target: "/work"}}})
	box.Want(`chown solver /work`, "")
	want(t, box, "solver", leavePrivateFiles, "")
	abandon(box.Sandbox)
	wantOurs(t, work)
}

// wantOurs checks that an ordinary user has got back a folder in which leavePrivateFiles ran, and empties it.
func wantOurs(t *testing.T, work string) {
	t.Helper()
	info, err := os.Stat(work + "/d/file")
	check(t, err)
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); os.Geteuid() != 0 && owner != os.Geteuid() {
		t.Errorf("the file belongs to %d", owner)
	}
	check(t, os.RemoveAll(work+"/d"))
}
