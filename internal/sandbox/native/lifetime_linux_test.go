package native

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// belongings lists the folders that a sandbox has on the host.
func belongings(t *testing.T, s sandbox.Sandbox) []string {
	paths := []string{s.(*box).scratch.Path}
	fds, err := s.(*box).group.Open()
	check(t, err)
	defer pid1.CloseAll(fds...)
	for _, fd := range fds {
		path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		check(t, err)
		paths = append(paths, strings.TrimSuffix(path, "/tasks"))
	}
	return paths
}

func TestKilledHostIsSweptUp(t *testing.T) {
	limited := sandbox.Spec{Limits: sandbox.Limits{MemoryMB: 100, CPUs: 1}}
	if os.Getenv(roleVariable) == "victim" {
		s := start(t, limited)
		s.Want(`mkdir -m 0 /tmp/locked; setsid sleep 7000 &`, "")
		fmt.Println("sandbox", s.Sandbox.(*box).first.pid(), strings.Join(belongings(t, s.Sandbox), " "))
		s.Want(`sleep 7000`, "")
	}
	neighbour := start(t, limited)
	victim := again(t, "^"+t.Name()+"$", "victim")
	victim.Env = append(victim.Env, "TMPDIR="+os.TempDir())
	output, err := victim.StdoutPipe()
	check(t, err)
	check(t, victim.Start())
	var fields []string
	for lines := bufio.NewScanner(output); len(fields) == 0 || fields[0] != "sandbox"; fields = strings.Fields(lines.Text()) {
		if !lines.Scan() {
			t.Fatal("the other process started no sandbox")
		}
	}
	var pid int
	_, err = fmt.Sscan(fields[1], &pid)
	check(t, err)
	first, err := unix.PidfdOpen(pid, 0)
	check(t, err)
	defer pid1.CloseAll(first)

	check(t, victim.Process.Kill())
	_ = victim.Wait()
	ended, err := 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		ended, err = unix.Poll([]unix.PollFd{{Fd: int32(first), Events: unix.POLLIN}}, 60_000)
	}
	if ended != 1 {
		t.Fatalf("the sandbox outlived its host (%v)", err)
	}
	start(t, sandbox.Spec{})
	for _, path := range fields[2:] {
		// Another process's sweep may have got there first, and not have finished.
		for deadline := time.Now().Add(time.Minute); exists(path); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s was not swept", path)
			}
		}
	}
	neighbour.Want(`touch /tmp/file`, "")
	paths := belongings(t, neighbour.Sandbox)
	check(t, neighbour.Close())
	for _, path := range paths {
		if exists(path) {
			t.Errorf("%s is left after Close", path)
		}
	}
}

func TestSandboxOutlivesTheThreadThatStartedIt(t *testing.T) {
	var s sandbox.Sandbox
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // and so the thread ends with the goroutine
		var err error
		s, err = New().Start(t.Context(), sandbox.Spec{})
		started <- err
	}()
	check(t, <-started)
	defer func() { check(t, s.Close()) }()
	_, err := s.Exec(t.Context(), sandbox.Shell("sleep 0.1"))
	check(t, err)
}

func TestProgramRemovedWhileRunning(t *testing.T) {
	if os.Getenv(roleVariable) != "removed" {
		cmd := again(t, "^"+t.Name()+"$", "removed")
		cmd.Path = copyProgram(t)
		wantPass(t, cmd)
		return
	}
	program, err := os.Executable()
	check(t, err)
	check(t, os.Remove(program))
	TestFirstProcessIsOutOfReach(t)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestHostKeepsItsOwnDeadline(t *testing.T) {
	s := start(t, sandbox.Spec{}).Sandbox.(*box)
	s.patience = 300 * time.Millisecond
	cmd := sandbox.Shell(`echo; sleep 7000`)
	cmd.Stdout = writerFunc(func(p []byte) (int, error) { return len(p), s.first.cmd.Process.Signal(unix.SIGSTOP) })
	var err error
	for cmd.Timeout = 100 * time.Millisecond; err == nil && cmd.Timeout < time.Minute; cmd.Timeout *= 2 {
		_, err = s.Exec(t.Context(), cmd)
	}
	if !errors.Is(err, sandbox.ErrLost) || !strings.Contains(err.Error(), "stopped answering") {
		t.Errorf("got %v", err)
	}
}

// Each of these processes forks and exits, so that it is never where a list of processes saw it.
func TestTimeoutKillsAMovingTarget(t *testing.T) {
	s := start(t, sandbox.Spec{Workdir: "/tmp"})
	cmd := sandbox.Shell(`hop() { echo >> trail; hop & }; export -f hop; setsid bash -c hop; sleep 7000`)
	cmd.Timeout = 100 * time.Millisecond
	for range 3 {
		s.Run(cmd)
		s.Want(`rm -f trail; sleep 0.05; ls`, "")
	}
}

// Output or input that went missing must not pass for the command's own doing.
func TestBrokenStreamsAreReported(t *testing.T) {
	s := start(t, sandbox.Spec{})
	broken := writerFunc(func([]byte) (int, error) { return 0, io.ErrShortWrite })
	for _, cmd := range []sandbox.Command{
		{Args: []string{"head", "-c", "5M", "/dev/zero"}, Stdout: broken, Stderr: broken},
		{Args: []string{"cat"}, Stdin: iotest.ErrReader(io.ErrShortWrite)},
	} {
		if _, err := s.Exec(t.Context(), cmd); !errors.Is(err, sandbox.ErrLost) || !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("%v: got %v", cmd.Args, err)
		}
	}
}

func TestCommandsLeakNoDescriptors(t *testing.T) {
	s := start(t, sandbox.Spec{})
	counts := func() (total int) {
		for _, process := range []any{"self", s.Sandbox.(*box).first.pid()} {
			entries, _ := os.ReadDir(fmt.Sprintf("/proc/%v/fd", process))
			total += len(entries)
		}
		return total
	}
	before := counts()
	for range 40 {
		s.Run(sandbox.Command{Args: []string{"true"}, Terminal: &sandbox.Terminal{}})
		s.Run(sandbox.Command{Args: []string{"missing"}})
	}
	if after := counts(); after > before+20 { // the last few may still be closing
		t.Errorf("%d descriptors became %d", before, after)
	}
}

func TestForbiddenNamespaces(t *testing.T) {
	if !inOwnNamespaces(t) {
		return
	}
	// This limit belongs to the test's own user namespace.
	check(t, os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))
	if _, err := New().Start(t.Context(), sandbox.Spec{}); err == nil ||
		!strings.Contains(err.Error(), "sudo sysctl -w user.max_user_namespaces=15000") {
		t.Errorf("got %v", err)
	}
}

// With part of /proc covered, as in a container, the namespaces are made and then a mount fails.
func TestForbiddenMounts(t *testing.T) {
	if !inOwnNamespaces(t) {
		return
	}
	check(t, unix.Mount(sandboxtest.Folder(t, map[string]string{"empty": ""})+"/empty", "/proc/uptime", "", unix.MS_BIND, ""))
	_, err := New().Start(t.Context(), sandbox.Spec{})
	if advice := diagnose(os.DirFS("/"), errors.New("")).Error(); err == nil ||
		!strings.HasSuffix(err.Error(), "mount /proc: operation not permitted"+advice) {
		t.Errorf("got %v", err)
	}
}

func TestDiagnose(t *testing.T) {
	const apparmor = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	for _, c := range []struct {
		file, content string
		cause         error
		want          string
	}{
		{apparmor, "1\n", unix.EACCES, "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"},
		{"proc/sys/kernel/unprivileged_userns_clone", "0\n", unix.EPERM, "sudo sysctl -w kernel.unprivileged_userns_clone=1"},
		{"proc/sys/user/max_user_namespaces", "0\n", unix.ENOSPC, "sudo sysctl -w user.max_user_namespaces=15000"},
		{"proc/sys/user/max_user_namespaces", "10\n", unix.ENOSPC, "Run fewer trials at once"},
		{".dockerenv", "", unix.EPERM, "--security-opt seccomp=unconfined"},
		{"run/.containerenv", "", unix.EPERM, "unmask=ALL"},
		{apparmor, "0\n", unix.EPERM, "unshare --user"},
	} {
		err := diagnose(fstest.MapFS{c.file: {Data: []byte(c.content)}}, c.cause)
		if !errors.Is(err, c.cause) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s = %q: got %v", c.file, c.content, err)
		}
	}
}
