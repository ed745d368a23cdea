package sandboxtest

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// family is a script that starts three descendants (a child, one in its own session, and an orphan), prints "ready" and waits.
var family = `trap '' TERM HUP
	sleep 7001 & setsid sleep 7001 & (setsid env -i bash -c 'sleep 7001 &' >/dev/null 2>&1 &)
	` + awaitSleepers("7001", "3") + `; echo ready; wait`

func (s suite) timeout(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	box.Want(`setsid sleep 7000 & `+awaitSleepers("7000", "1"), "")
	cmd := sandbox.Shell(family)
	for cmd.Timeout = 300 * time.Millisecond; cmd.Timeout < patience; cmd.Timeout *= 2 { // as long as a loaded machine needs
		output, exit := box.Run(cmd)
		if !exit.TimedOut || exit.Code <= 128 || exit.OutOfMemory || exit.Duration < cmd.Timeout {
			t.Fatalf("got %+v", exit)
		}
		box.Want(sleepers("7001")+"; "+sleepers("7000"), "0\n1")
		if output == "ready\n" {
			return
		}
	}
	t.Error("what the command printed before its timeout never arrived")
}

func (s suite) cancellation(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	box.Want(`sleep 7000 & `+awaitSleepers("7000", "1"), "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := sandbox.Shell(family)
	cmd.Stdout = on("ready", cancel)
	for range 2 { // the second time, ctx has ended beforehand
		if exit, err := box.Exec(ctx, cmd); !errors.Is(err, context.Canceled) || errors.Is(err, sandbox.ErrLost) || exit.TimedOut {
			t.Errorf("got %+v, %v", exit, err)
		}
		box.Want(sleepers("7001")+"; "+sleepers("7000"), "0\n1")
	}
}

func (s suite) background(t *testing.T) {
	box := s.start(t, sandbox.Spec{Workdir: "/tmp"})
	output := on("", func() {})
	const late = `until [ -e go ]; do sleep 0.01; done; head -c 5000000 /dev/zero && echo late >&2; echo $? > new; mv new status`
	cmd := sandbox.Shell("(" + late + ") & echo started")
	cmd.Stdout, cmd.Stderr = output, output
	_, err := box.Exec(t.Context(), cmd)
	check(t, err)
	box.Want(`touch go; until [ -e status ] || ((SECONDS > 100)); do sleep 0.01; done; cat status`, "0")
	if got := output.got.String(); got != "started\n" {
		t.Errorf("got %d bytes, want only what was printed before the command exited", len(got))
	}

	// Neither a background flood nor orphans outstay the command.
	box.Want(`for i in {1..20}; do (true &); done; until ! grep -qs '^State:.Z' /proc/[0-9]*/status || ((SECONDS > 100)); `+
		`do sleep 0.01; done; ((SECONDS <= 100))`, "")
	cmd = sandbox.Command{Args: []string{"bash", "-c", "yes & sleep 0.02"}, Stdout: io.Discard}
	if exit, err := box.Exec(t.Context(), cmd); err != nil || exit.Code != 0 {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func (s suite) halt(t *testing.T) {
	dir := t.TempDir()
	box := s.start(t, sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir, Target: "/work"}}, Workdir: "/work"})
	check(t, box.Halt(t.Context()))
	box.Want(`echo kept > /tmp/kept; setsid bash -c 'trap "" TERM; while :; do echo >> result; done' &
		until [ -s result ]; do sleep 0.01; done`, "")

	ready, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		cmd := sandbox.Shell(family)
		cmd.Stdout = on("ready", func() { close(ready) })
		if exit, err := box.Exec(t.Context(), cmd); err != nil || exit.Code != 137 || exit.TimedOut {
			t.Errorf("the running command got %+v, %v", exit, err)
		}
	}()
	select {
	case <-ready:
	case <-ended:
	}
	check(t, box.Halt(t.Context()))
	final := readFile(t, dir, "result")
	<-ended
	box.Want(sleepers("7001")+"; sleep 0.1; cat /tmp/kept", "0\nkept")
	if later := readFile(t, dir, "result"); final == "" || later != final {
		t.Errorf("the result had %d bytes after Halt, and %d later", len(final), len(later))
	}
}

// tether leaves a detached process in the sandbox, and returns a check that it has ended.
func tether(t *testing.T, box Box) (wantEnded func()) {
	listener, err := box.Listen(t.Context())
	check(t, err)
	box.Want(`exec 3<>`+tcpPath(listener.Addr())+`; setsid sleep 7000 &`, "")
	conn, err := listener.Accept()
	check(t, err)
	return func() {
		defer func() { _ = conn.Close() }()
		_ = conn.SetReadDeadline(time.Now().Add(patience))
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("a background process is still alive")
		}
	}
}

// tcpPath is how bash dials an address.
func tcpPath(address net.Addr) string {
	return "/dev/tcp/" + strings.Replace(address.String(), ":", "/", 1)
}

// wantLost ends the sandbox during a command, and checks that it is then lost to everything.
func wantLost(t *testing.T, box Box, end func() error) {
	wantEnded := tether(t, box)
	ended := make(chan error, 1)
	output := on("ready", func() { go func() { ended <- end() }() })
	cmd := sandbox.Shell(`echo ready; sleep 7000`)
	cmd.Stdout, cmd.Stderr = output, output
	for range 2 {
		if exit, err := box.Exec(t.Context(), cmd); !errors.Is(err, sandbox.ErrLost) {
			t.Errorf("got %+v, %v; want ErrLost", exit, err)
		}
	}
	check(t, <-ended)
	if got := output.got.String(); got != "ready\n" {
		t.Errorf("the command's output is %q", got)
	}
	if _, err := box.Listen(t.Context()); !errors.Is(err, sandbox.ErrLost) {
		t.Errorf("Listen: got %v, want ErrLost", err)
	}
	if err := box.Halt(t.Context()); !errors.Is(err, sandbox.ErrLost) {
		t.Errorf("Halt: got %v, want ErrLost", err)
	}
	wantEnded()
}

func (s suite) close(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	started, err := s.backend.Start(ctx, sandbox.Spec{})
	check(t, err)
	cancel()
	wantLost(t, Box{started, t}, started.Close)
	check(t, started.Close())
}

func (s suite) breaker(t *testing.T) Breaker {
	breaker, ok := s.backend.(Breaker)
	if !ok {
		t.Skip("the backend is not a sandboxtest.Breaker")
	}
	return breaker
}

func (s suite) killed(t *testing.T) {
	breaker, box := s.breaker(t), s.start(t, sandbox.Spec{})
	wantLost(t, box, func() error { return breaker.Kill(box.Sandbox) })
}

func (s suite) frozen(t *testing.T) {
	breaker, box := s.breaker(t), s.start(t, sandbox.Spec{})
	check(t, breaker.Freeze(box.Sandbox))
	cmd := sandbox.Command{Args: []string{"true"}, Timeout: time.Millisecond}
	if exit, err := box.Exec(t.Context(), cmd); !errors.Is(err, sandbox.ErrLost) {
		t.Errorf("got %+v, %v; want ErrLost", exit, err)
	}
}

func (s suite) nothingLeftBehind(t *testing.T) {
	source, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	wantEmpty := func(after string) {
		t.Helper()
		if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
			t.Fatalf("after %s: %v is left (%v)", after, left, err)
		}
	}
	good := sandbox.Mount{Source: source, Target: "/work"}
	for name, spec := range map[string]sandbox.Spec{
		"a missing source":   {Mounts: []sandbox.Mount{good, {Source: source + "/missing", Target: "/other"}}},
		"a relative target":  {Mounts: []sandbox.Mount{{Source: source, Target: "work"}}},
		"a file as a folder": {Mounts: []sandbox.Mount{good, {Source: source, Target: "/etc/passwd/below"}}},
		"a negative limit":   {Limits: sandbox.Limits{MemoryMB: -1}},
		"a bad variable":     {Env: []string{"NAME"}},
	} {
		if box, err := s.backend.Start(t.Context(), spec); err == nil {
			t.Errorf("started with %s (closing: %v)", name, box.Close())
		}
		wantEmpty(name)
	}

	// Cancel later and later, until the sandbox gets to start.
	for wait := time.Duration(0); ; wait += time.Millisecond + wait/2 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		box, err := s.backend.Start(ctx, sandbox.Spec{Mounts: []sandbox.Mount{good}})
		cancel()
		if err == nil {
			Box{box, t}.Want(`mkdir -p /tmp/locked/deep; touch /tmp/locked/deep/file; chmod 000 /tmp/locked/deep /tmp/locked`, "")
			check(t, box.Close())
			wantEmpty("Close")
			if wait == 0 {
				t.Error("started although the context had ended")
			}
			return
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		wantEmpty("a cancellation")
	}
}
