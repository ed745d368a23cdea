//go:build integration

package native

import (
	"archive/tar"
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/oci"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
	"github.com/reprise-eval/reprise/internal/sandbox/users/userstest"
)

// solverLayer adds the user solver, who is also in the group lab, and files of several owners.
func solverLayer(t *testing.T, image string) *bytes.Buffer {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	add := func(name string, uid, gid int, mode int64, content string) {
		check(t, archive.WriteHeader(&tar.Header{Name: name, Uid: uid, Gid: gid, Mode: mode, Size: int64(len(content))}))
		_, _ = archive.Write([]byte(content))
	}
	for name, lines := range map[string]string{
		"etc/passwd": "solver:x:1001:1001::/home/solver:/bin/bash\nadmin:x:1002:1002::/tmp:/bin/bash\n",
		"etc/group":  "solver:x:1001:\nlab:x:2000:solver\n",
		"etc/shadow": "solver:!:1::::::\nadmin:!:1::::::\n",
	} {
		text, err := os.ReadFile(filepath.Join(image, name))
		check(t, err)
		mode := int64(0o644)
		if name == "etc/shadow" {
			mode = 0o600
		}
		add(name, 0, 0, mode, string(text)+lines)
	}
	add("etc/sudoers.d/admin", 0, 0, 0o440, "admin ALL=(ALL) NOPASSWD: ALL\n")
	add("home/solver/", 1001, 1001, 0o750, "")
	add("home/solver/notes", 1001, 2000, 0o460, "notes\n")
	add("home/solver/foreign", 1<<31+5, 0, 0o644, "")
	check(t, archive.Close())
	return &layer
}

// debianImage unpacks the test image with the solverLayer.
func debianImage(t *testing.T) string {
	image := filepath.Join(t.TempDir(), "root")
	tree, err := oci.OpenTree(image)
	check(t, err)
	defer func() { check(t, tree.Close()) }()
	base, err := oci.OpenTar(userstest.Image(t))
	check(t, err)
	defer func() { check(t, base.Close()) }()
	check(t, tree.Apply(base))
	check(t, tree.Apply(solverLayer(t, image)))
	check(t, tree.SaveOwners())
	return image
}

// An imageBackend starts every sandbox in one image.
type imageBackend struct {
	breakable
	root sandbox.Spec
}

func (b imageBackend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	spec.Image = b.root.Image
	spec.Owners = b.root.Owners
	spec.SeveralUsers = b.root.SeveralUsers
	return b.breakable.Start(ctx, spec)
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

func TestIntegrationSeveralUsers(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	image := debianImage(t)
	layer, err := users.Layer(t.Context(), image)
	check(t, err)
	backend := imageBackend{breakable{New()}, sandbox.Spec{Image: image, Owners: layer, SeveralUsers: true}}
	for name, test := range map[string]func(*testing.T, sandbox.Backend){
		"Accounts": testAccounts, "Separation": testSeparation, "Tools": testUserTools, "Firewall": testFirewall,
		"HostIsOutOfReach": testHostIsOutOfReach, "HandBack": testHandBack, "Conformance": sandboxtest.RunParallel,
	} {
		t.Run(name, func(t *testing.T) { test(t, backend) })
	}
	items, err := cache.List()
	check(t, err)
	if len(items) != 1 {
		t.Fatalf("the cache holds %v", items)
	}
	check(t, os.RemoveAll(filepath.Dir(filepath.Dir(layer))))
	userstest.AsUser(t, userstest.WithIDs)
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
	want(t, box, "admin", `sudo id -un; sudo -u solver id -un`, "root\nsolver")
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

// testHostIsOutOfReach only asks whether the kernel's files are writable, and changes nothing if they are.
func testHostIsOutOfReach(t *testing.T, backend sandbox.Backend) {
	work := t.TempDir()
	box := sandboxtest.Start(t, backend, sandbox.Spec{Workdir: "/tmp", Mounts: []sandbox.Mount{
		{Source: work, Target: "/work"}, {Source: work, Target: "/shown", ReadOnly: true},
	}})
	box.Want(`find /proc /sys -maxdepth 3 -path '/proc/[0-9]*' -prune -o -path /proc/pressure -prune -o -type f -writable -print `+
		`2>/dev/null; true`, "")
	box.Want(`for signal in {1..64}; do kill -n $signal 1 || exit; done; touch /work/program`, "")
	for _, script := range []string{
		`cat /proc/1/environ`, `readlink /proc/1/fd/3`, `: < /proc/1/mem`, `: < /proc/1/exe`, `ls /proc/1/root/`,
		`touch /shown/new`, `unshare --user true`, `chmod u+s /work/program`, `ln -s /work/program link; chmod u+s link`,
	} {
		box.Refuses(script)
	}
	box.Want(`echo '#!/proc/self/exe -test.run=none' > script; chmod +x script`, "")
	if output, exit := box.Run(sandbox.Command{Args: []string{"./script"}}); exit.Code != 126 {
		t.Errorf("the host's program ran in the sandbox: %q", output)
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
	spec.Image, spec.SeveralUsers = backend.(imageBackend).root.Image, true
	next, err := running.Restart(t.Context(), spec)
	check(t, err)
	var output bytes.Buffer
	_, err = next.Exec(t.Context(), sandbox.Command{Args: strings.Fields("stat -c %U:%a /work /tmp/d /home/solver"), Stdout: &output})
	if got := output.String(); err != nil || !strings.HasPrefix(got, "solver:") || !strings.HasSuffix(got, "solver:0\nsolver:755\n") {
		t.Errorf("after a restart: got %q, %v", got, err)
	}
	check(t, next.Close())
	wantOurs(t, work)

	// The host's death closes the control connection.
	orphan := sandboxtest.Start(t, backend, spec)
	want(t, orphan, "root", `chown solver /work; runuser -u solver -- bash -c '`+strings.ReplaceAll(leavePrivateFiles, "'", `"`)+`'`, "")
	first := orphan.Sandbox.(*box).first
	first.control.Close()
	<-first.dead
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

func TestIntegrationSeveralUsersAreRefusedWithTheFix(t *testing.T) {
	if os.Geteuid() == 0 {
		userstest.AsUser(t, "another:100000:65536\ntester:200000:10\n")
		return
	}
	const fix = "sudo usermod --add-subuids 200010-265545 --add-subgids 200010-265545 tester"
	_, err := New().Start(t.Context(), sandbox.Spec{Image: t.TempDir(), SeveralUsers: true})
	for _, err := range []error{err, users.Check()} {
		if err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("got %v", err)
		}
	}
}

func TestIntegrationImageWithOneUser(t *testing.T) {
	backend := imageBackend{breakable{New()}, sandbox.Spec{Image: debianImage(t)}}
	t.Run("HostIsOutOfReach", func(t *testing.T) { testHostIsOutOfReach(t, backend) })
	t.Run("Conformance", func(t *testing.T) { sandboxtest.RunParallel(t, backend) })
	box := sandboxtest.Start(t, backend, sandbox.Spec{Workdir: "/tmp", Env: []string{"http_proxy=kept"}})
	box.Want(`sudo -E printenv http_proxy; sudo -nH -uroot A='b c' printenv A; sudo -i pwd; echo 'echo shell' | sudo -s; sudo -v`,
		"kept\nb c\n/root\nshell")
	box.Want(`sudo -u solver -- id -u`, "sudo: this sandbox has one user, so the command runs as root and not as solver\n0")
	box.Want(`useradd --system service && install -o service -m 4555 /bin/true program && stat -c %a program && echo >>program`, "4555")
	box.Want(`runuser -u service -- true`, "")
	userstest.AsUser(t, userstest.WithoutIDs)
}
