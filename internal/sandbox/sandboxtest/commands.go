package sandboxtest

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

func (s suite) exitCodes(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	for script, want := range map[string]int{
		"true": 0, "exit 3": 3, "exit 127": 127, "exit 255": 255,
		"kill -TERM $$": 143, "kill -KILL $$": 137, "kill -INT $$": 130, "kill -PIPE $$": 141,
	} {
		output, exit := box.Run(sandbox.Shell(script))
		if exit.Code != want || exit.TimedOut || exit.OutOfMemory || exit.Duration <= 0 || output != "" {
			t.Errorf("%s: got %+v and %q, want only the code %d", script, exit, output, want)
		}
	}
	sleep := sandbox.Command{Args: []string{"sleep", "0.1"}, Timeout: time.Hour}
	if _, exit := box.Run(sleep); exit.Duration < 100*time.Millisecond || exit.TimedOut {
		t.Errorf("sleep 0.1: got %+v", exit)
	}
}

func (s suite) unstartable(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	box.Want(`echo true > /tmp/plain`, "")
	for program, want := range map[string]int{"no-such-program": 127, "/no/such/program": 127, "/tmp/plain": 126, "/tmp": 126} {
		if output, exit := box.Run(sandbox.Command{Args: []string{program}}); exit.Code != want || !strings.Contains(output, program) {
			t.Errorf("%s: exited %d with %q, want %d and its name", program, exit.Code, output, want)
		}
	}
	for name, cmd := range map[string]sandbox.Command{
		"no arguments":      {},
		"a NUL byte":        {Args: []string{"echo", "a\x00b"}},
		"a huge argument":   {Args: []string{"echo", strings.Repeat("x", 4<<20)}},
		"a missing workdir": {Args: []string{"true"}, Dir: "/no/such/folder"},
	} {
		if _, exit := box.Run(cmd); exit.Code != 126 && exit.Code != 127 {
			t.Errorf("%s: exited %d, want 126 or 127", name, exit.Code)
		}
	}
}

func (s suite) dirAndEnv(t *testing.T) {
	box := s.start(t, sandbox.Spec{Workdir: "/home/work", Env: []string{"A=spec", "B=x=y z", "EMPTY="}})
	box.Want(`echo "$PWD $A $B ${EMPTY-unset}"; touch here ~/there /tmp/elsewhere`, "/home/work spec x=y z")
	box.Want(`mkdir /tmp/bin; printf '#!/bin/sh\necho "$PWD $A $B"' > /tmp/bin/own; chmod +x /tmp/bin/own`, "")
	own := sandbox.Command{Args: []string{"own"}, Dir: "/tmp", Env: []string{"A=command", "PATH=/nowhere:/tmp/bin"}}
	if got, _ := box.Run(own); got != "/tmp command x=y z\n" {
		t.Errorf("got %q", got)
	}
	box.Want(`echo $PWD $A`, "/home/work spec")
}

func (s suite) streams(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	var stdout, stderr bytes.Buffer
	input := strings.Repeat("0123456789", 200_000)
	cmd := sandbox.Shell(`cat; echo out >> /dev/stdout; echo err >> /dev/stderr`)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	_, err := box.Exec(t.Context(), cmd)
	check(t, err)
	if stdout.String() != input+"out\n" || stderr.String() != "err\n" {
		t.Errorf("got %d bytes of output and the errors %q", stdout.Len(), stderr.String())
	}

	box.Want(`for i in {1..2000}; do echo -n a; echo -n b >&2; done`, strings.Repeat("ab", 2000))
	box.Want(`cat; read -r answer || echo closed`, "closed")

	stderr.Reset()
	cmd = sandbox.Shell(`head -c 2000000 /dev/zero && echo kept >&2`)
	for _, cmd.Stderr = range []io.Writer{nil, &stderr} {
		if exit, err := box.Exec(t.Context(), cmd); err != nil || exit.Code != 0 {
			t.Errorf("with no Stdout: got %+v, %v", exit, err)
		}
	}
	if stderr.String() != "kept\n" {
		t.Errorf("with no Stdout: got the errors %q", stderr.String())
	}
}

func (s suite) badBytes(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	box.Want(`printf 'a\0b\xff\r\n\xe2\x82'; sleep 0.05; printf '\xac end'`, "a\x00b\xff\r\n€ end")
	const odd = "\xff\n'\"$HOME `x` *"
	cmd := sandbox.Command{Args: []string{"bash", "-c", `printf %s "$0$ODD"; cat`, odd}, Env: []string{"ODD=" + odd}}
	cmd.Stdin = iotest.OneByteReader(strings.NewReader("\x00\x04\xfe"))
	if got, _ := box.Run(cmd); got != odd+odd+"\x00\x04\xfe" {
		t.Errorf("got %q", got)
	}
}

func (s suite) lateInput(t *testing.T) {
	input, writer := io.Pipe()
	output := on("ready", func() {
		time.AfterFunc(time.Second, func() {
			_, _ = io.WriteString(writer, "late")
			_ = writer.Close()
		})
	})
	cmd := sandbox.Shell(`echo ready; cat`)
	cmd.Stdin = input
	cmd.Stdout, cmd.Stderr = output, output
	_, err := s.start(t, sandbox.Spec{}).Exec(t.Context(), cmd)
	check(t, err)
	if output.got.String() != "ready\nlate" {
		t.Errorf("got %q", output.got.String())
	}
}

func (s suite) unreadInput(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	for _, input := range []io.Reader{silence(t), bytes.NewReader(make([]byte, 8<<20))} {
		if got, exit := box.Run(sandbox.Command{Args: []string{"echo", "done"}, Stdin: input}); got != "done\n" || exit.Code != 0 {
			t.Errorf("got %q, %+v", got, exit)
		}
	}
}

// slowWriter checks that all output is delivered even if the command exits long before the writer has taken it.
func (s suite) slowWriter(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	output := on("first", func() { time.Sleep(300 * time.Millisecond) })
	cmd := sandbox.Shell(`echo first; sleep 0.05; head -c 50000 /dev/zero; sleep 1000 & echo last`)
	cmd.Stdout = output
	_, err := box.Exec(t.Context(), cmd)
	check(t, err)
	if got := output.got.String(); len(got) != 50011 || !strings.HasSuffix(got, "last\n") {
		t.Errorf("got %d bytes", len(got))
	}
}

func (s suite) flood(t *testing.T) {
	const size, allowed = 256 << 20, 16 << 20
	box := s.start(t, sandbox.Spec{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	output := flood(box, size)
	runtime.ReadMemStats(&after)
	if output != size {
		t.Errorf("got %d bytes, want %d", output, int64(size))
	}
	if grown := int64(after.Sys) - int64(before.Sys); grown > allowed {
		t.Errorf("memory grew by %d MB", grown>>20)
	}
}

// flood has a command print size bytes, checks the first and the last, and returns how many arrived.
func flood(box Box, size int64) int64 {
	var output counter
	cmd := sandbox.Shell(fmt.Sprintf(`printf '<'; dd if=/dev/zero bs=64K count=%d iflag=count_bytes status=none; printf '>'`, size-2))
	cmd.Stdout = &output
	_, err := box.Exec(box.tb.Context(), cmd)
	check(box.tb, err)
	if output.first != '<' || output.last != '>' {
		box.tb.Errorf("the output runs from %q to %q", output.first, output.last)
	}
	return output.size
}

func (s suite) terminal(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	box.Refuses(`[ -t 0 ] || [ -t 1 ]`)

	keys, keyboard := io.Pipe()
	defer func() { _ = keyboard.Close() }()
	resized := make(chan sandbox.WindowSize, 1)
	screen := on("24 80", func() {
		resized <- sandbox.WindowSize{Rows: 50, Columns: 132}
		go func() { _, _ = io.WriteString(keyboard, "typed\n") }()
	})
	cmd := sandbox.Shell(`stty size; read -r word </dev/tty; until [ "$(stty size)" = "50 132" ]; do sleep 0.01; done
		seq 20000; [ -t 1 ] && echo "got $word" >&2; exit 7`)
	cmd.Stdin = keys
	cmd.Stdout = screen
	cmd.Timeout = patience
	cmd.Terminal = &sandbox.Terminal{Size: sandbox.WindowSize{Rows: 24, Columns: 80}, Resized: resized}
	exit, err := box.Exec(t.Context(), cmd)
	check(t, err)
	if got := screen.got.String(); exit.Code != 7 || !strings.HasSuffix(got, "20000\r\ngot typed\r\n") {
		t.Errorf("exited %d after %q", exit.Code, got[max(0, len(got)-100):])
	}

	cmd = sandbox.Command{Args: []string{"cat"}, Terminal: &sandbox.Terminal{}, Timeout: patience}
	if _, exit := box.Run(cmd); exit.Code != 0 {
		t.Errorf("with no Stdin: got %+v", exit)
	}
}

func (s suite) concurrent(t *testing.T) {
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			box, err := s.backend.Start(t.Context(), sandbox.Spec{})
			if err != nil {
				t.Error(err)
				return
			}
			defer func() { _ = box.Close() }()
			var commands sync.WaitGroup
			for i := range 20 {
				commands.Go(func() {
					var output strings.Builder
					cmd := sandbox.Shell(fmt.Sprintf("echo -n %d; exit %[1]d", i))
					cmd.Stdout = &output
					if exit, err := box.Exec(t.Context(), cmd); err != nil || exit.Code != i || output.String() != strconv.Itoa(i) {
						t.Errorf("command %d: got %q, %+v, %v", i, output.String(), exit, err)
					}
				})
			}
			commands.Wait()
		})
	}
	group.Wait()
}
