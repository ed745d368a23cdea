package native

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

// roleVariable tells a copy of the test binary what it was started for.
const roleVariable = "REPRISE_TEST_ROLE"

func TestMain(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

type breakable struct{ sandbox.Backend }

func (breakable) Kill(s sandbox.Sandbox) error { return s.(*box).first.cmd.Process.Kill() }

func (breakable) Freeze(s sandbox.Sandbox) error {
	b := s.(*box)
	b.patience = 100 * time.Millisecond
	if err := b.first.cmd.Process.Signal(unix.SIGSTOP); err != nil {
		return err
	}
	return unix.Waitid(unix.P_PID, b.first.pid(), new(unix.Siginfo), unix.WSTOPPED, nil)
}

func TestConformance(t *testing.T) { sandboxtest.Run(t, breakable{New()}) }

func BenchmarkNative(b *testing.B) { sandboxtest.Benchmark(b, New()) }

func start(t *testing.T, spec sandbox.Spec) sandboxtest.Box {
	t.Helper()
	return sandboxtest.Start(t, New(), spec)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// again returns a command that runs the matching tests in a copy of this binary, with nothing in its environment but a role.
func again(t *testing.T, pattern, role string) *exec.Cmd {
	program, err := os.Executable()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), program, "-test.v", "-test.run", pattern, "-test.timeout", "5m")
	cmd.Env = []string{roleVariable + "=" + role}
	return cmd
}

func wantPass(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v\n%s", err, output)
	}
}

// inOwnNamespaces reports whether the test is running as root of user and mount
// namespaces made for it. If not, it has just run that way and should return.
func inOwnNamespaces(t *testing.T) bool {
	if os.Getenv(roleVariable) == t.Name() {
		return true
	}
	cmd := again(t, "^"+t.Name()+"$", t.Name())
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS}
	asCaller.apply(cmd.SysProcAttr)
	wantPass(t, cmd)
	return false
}

// copyProgram copies the test binary to a new folder that anyone can read.
func copyProgram(t *testing.T) string {
	dir, err := os.MkdirTemp("", "reprise-test")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	from, err := os.Open("/proc/self/exe")
	check(t, err)
	defer func() { _ = from.Close() }()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	to, err := os.Create(filepath.Join(dir, "program"))
	check(t, err)
	_, err = io.Copy(to, from)
	check(t, err)
	for _, err := range []error{to.Chmod(0o755), to.Close(), os.Chmod(dir, 0o755)} {
		check(t, err)
	}
	return to.Name()
}

func TestAsOrdinaryUser(t *testing.T) {
	if preferredIdentity() != asNobody {
		t.Skip("the other tests already run as one")
	}
	cmd := again(t, ".", "")
	cmd.Path, cmd.Dir = copyProgram(t), "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	wantPass(t, cmd)
}

// Without mount_setattr, mounts are restricted one by one, and root cannot trade places with nobody.
func TestOnOlderKernel(t *testing.T) {
	if !inOwnNamespaces(t) {
		return
	}
	check(t, seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Flag: seccomp.FilterFlagTSync, Policy: seccomp.Policy{
		DefaultAction: seccomp.ActionAllow,
		Syscalls:      []seccomp.SyscallGroup{{Action: errno(unix.ENOSYS), Names: []string{"mount_setattr"}}},
	}}))
	testAwkwardMounts(t)
	TestKernelIsOutOfReach(t)
}

// Programs start a thread for each core that they see, which under a quota alone would be all the machine's.
func TestProgramsSeeOnlyTheirCores(t *testing.T) {
	start(t, sandbox.Spec{Limits: sandbox.Limits{CPUs: 0.5}}).Want(`nproc`, "1")
}
