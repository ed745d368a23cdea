//go:build integration

package native

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/scratch"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
	"github.com/reprise-eval/reprise/internal/sandbox/users/userstest"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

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

func TestIntegrationSeveralUsers(t *testing.T) {
	backend := imageBackend{breakable{New()}, userstest.SeveralUsers(t)}
	userstest.Run(t, backend)
	t.Run("Conformance", func(t *testing.T) { sandboxtest.RunParallel(t, backend) })
	t.Run("HostIsOutOfReach", func(t *testing.T) { testHostIsOutOfReach(t, backend) })
	t.Run("Orphan", func(t *testing.T) {
		userstest.Orphan(t, backend, func(s sandbox.Sandbox) {
			s.(*box).first.control.Close()
			<-s.(*box).first.dead
		})
	})
	sandboxtest.Start(t, backend, sandbox.Spec{User: "admin"}).Want(`sudo id -un; sudo -u solver id -un`, "root\nsolver")
	t.Run("Sweep", func(t *testing.T) { testSweep(t, backend) })
	t.Run("WithoutIDMapping", func(t *testing.T) { testWithoutIDMapping(t, backend) })
	// The layer's files belong to other users, and must not keep it from being pruned.
	check(t, os.RemoveAll(os.Getenv("REPRISE_CACHE")))
	userstest.AsUser(t, userstest.WithIDs)
}

// testReplayInImage runs a command as a large replay is run: observed, and on an overlay.
func testReplayInImage(t *testing.T, backend sandbox.Backend) {
	dir := sandboxtest.Folder(t, map[string]string{"base/old": "", "changes/.keep": ""})
	check(t, users.TakeOwnGroup(dir))
	t.Cleanup(func() { check(t, scratch.RemoveTree(dir)) }) // the kernel leaves a closed folder there
	box := sandboxtest.Start(t, backend, sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir, Target: "/work", Overlay: true}}})
	var programs []string
	cmd := sandbox.Shell(`echo new >>/work/old && chmod u+s /usr/bin/true && ! chmod u+s /work/old`)
	cmd.Observe = func(a sandbox.Access) { programs = append(programs, a.Path) }
	output, exit := box.Run(cmd)
	if exit.Code != 0 || !slices.Contains(programs, "/usr/bin/chmod") {
		t.Errorf("got %+v and %q, and saw %q", exit, output, programs)
	}
	check(t, box.Halt(t.Context()))
	if text, err := os.ReadFile(dir + "/changes/old"); string(text) != "new\n" {
		t.Errorf("the host read %q: %v", text, err)
	}
}

// testSweep leaves a scratch folder as a power cut would.
func testSweep(t *testing.T, backend sandbox.Backend) {
	started, err := backend.Start(t.Context(), sandbox.Spec{User: "solver"})
	check(t, err)
	_, err = started.Exec(t.Context(), sandbox.Shell(`mkdir -m 700 /tmp/private && touch /tmp/private/file`))
	check(t, err)
	dead := started.(*box)
	check(t, dead.first.end())
	check(t, dead.group.Remove())
	check(t, dead.scratch.Release(func(string) error { return nil }))
	start(t, sandbox.Spec{})
	if exists(dead.scratch.Path) {
		t.Errorf("%s is left", dead.scratch.Path)
	}
}

func testWithoutIDMapping(t *testing.T, backend sandbox.Backend) {
	if preferredIdentity() != asNobody {
		t.Skip("only root needs ID mapping")
	}
	// No kernel maps the owners of procfs.
	unmappable := sandbox.Mount{Source: "/proc/version", Target: "/version", ReadOnly: true}
	box := sandboxtest.Start(t, backend, sandbox.Spec{User: "solver", Mounts: []sandbox.Mount{unmappable}})
	box.Want(`stat -c %U ~/notes; id -un`, "solver\nsolver")
	if !box.Downgrades().Has(downgrade.Isolation) {
		t.Errorf("the downgrades are %q", box.Downgrades())
	}
}

// Root runs a program that lies in a closed home folder, as under sudo.
func TestIntegrationImageFromAnotherUsersHome(t *testing.T) {
	if image := os.Getenv(roleVariable); image != "" {
		start(t, sandbox.Spec{Image: image}).Want(`id -un`, "root")
		return
	}
	cmd := again(t, "^"+t.Name()+"$", userstest.Unpack(t))
	cmd.Path = copyProgram(t)
	check(t, errors.Join(os.Chown(filepath.Dir(cmd.Path), 4242, 4242), os.Chmod(filepath.Dir(cmd.Path), 0o750)))
	wantPass(t, cmd)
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
	backend := imageBackend{breakable{New()}, sandbox.Spec{Image: userstest.Unpack(t)}}
	t.Run("HostIsOutOfReach", func(t *testing.T) { testHostIsOutOfReach(t, backend) })
	t.Run("Conformance", func(t *testing.T) { sandboxtest.RunParallel(t, backend) })
	box := sandboxtest.Start(t, backend, sandbox.Spec{Workdir: "/tmp", Env: []string{"http_proxy=kept"}})
	box.Want(`sudo -E printenv http_proxy; sudo -nH -uroot A='b c' printenv A; sudo -i pwd; echo 'echo shell' | sudo -s; sudo -v`,
		"kept\nb c\n/root\nshell")
	box.Want(`sudo -u solver -- id -u`, "sudo: this sandbox has one user, so the command runs as root and not as solver\n0")
	box.Want(`useradd --system service && install -o service -m 4555 /bin/true program && stat -c %a program && echo >>program`, "4555")
	box.Want(`runuser -u service -- true`, "")
	t.Run("Replay", func(t *testing.T) { testReplayInImage(t, backend) })
	userstest.AsUser(t, userstest.WithoutIDs)
}
