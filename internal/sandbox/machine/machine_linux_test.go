package machine

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, spec Spec) *Machine {
	t.Helper()
	m, err := Start(t.Context(), native.New(), spec)
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

// output runs a script without recording it, and returns what it printed.
func output(t *testing.T, m *Machine, script string) string {
	t.Helper()
	var text strings.Builder
	cmd := sandbox.Shell(script)
	cmd.Stdout = &text
	cmd.Stderr = &text
	cmd.Timeout = time.Minute
	_, err := m.Exec(t.Context(), cmd)
	must(t, err)
	return strings.TrimSpace(text.String())
}

// commands is a trace.Recorder that keeps the commands.
type commands []trace.Command

func (c *commands) Record(p trace.Payload) {
	if command, ok := p.(trace.Command); ok {
		*c = append(*c, command)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestRunRecordsAnExcerptAndDeliversEverything(t *testing.T) {
	var recorded commands
	m := start(t, Spec{Gateway: gateway.Config{Trace: &recorded}})
	output(t, m, "echo not recorded")
	var all strings.Builder
	cmd := sandbox.Shell(`echo first; head -c 10000 /dev/zero | tr '\0' x; echo last >&2; exit 3`)
	cmd.Stdout = &all
	cmd.Stderr = &all
	done, err := m.Run(t.Context(), "label", cmd, 200)
	must(t, err)
	if done.Command != "label" || done.ExitCode != 3 || done.OutputBytes != 10011 || all.Len() != 10011 {
		t.Errorf("got %+v, and %d bytes", done, all.Len())
	}
	if len(done.Output) > 300 || !strings.HasPrefix(done.Output, "first\n") || !strings.HasSuffix(done.Output, "last\n") {
		t.Errorf("the excerpt is %q", done.Output)
	}
	if !slices.Equal(recorded, commands{done}) {
		t.Errorf("the trace has %+v", recorded)
	}
}

func TestACancelledCommandIsRecordedAndReturnsTheCause(t *testing.T) {
	var recorded commands
	m := start(t, Spec{Gateway: gateway.Config{Trace: &recorded}})
	cause := errors.New("the budget is used up")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	cmd := sandbox.Shell(`echo started; sleep 1000`)
	cmd.Stdout = writerFunc(func(p []byte) (int, error) {
		cancel(cause)
		return len(p), nil
	})
	if _, err := m.Run(ctx, "label", cmd, 200); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	if len(recorded) != 1 || recorded[0].ExitCode != -1 || recorded[0].Output != "started\n" {
		t.Errorf("the trace has %+v", recorded)
	}
}

func TestAFailedStartIsMarkedUnlessItWasCancelled(t *testing.T) {
	if _, err := Start(t.Context(), native.New(), Spec{Spec: sandbox.Spec{Workdir: "relative"}}); !errors.Is(err, ErrStart) {
		t.Errorf("with a bad spec: got %v", err)
	}
	cause := errors.New("the job was cancelled")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if _, err := Start(ctx, native.New(), Spec{}); !errors.Is(err, cause) || errors.Is(err, ErrStart) {
		t.Errorf("when cancelled: got %v", err)
	}
}

// statusLine is a script that asks the gateway for /route with a token, and prints the first line of the reply.
func statusLine(token string) string {
	return `exec 3<>/dev/tcp/127.0.0.1/${REPRISE_GATEWAY##*:}
		printf 'GET /route HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n' "` + token + `" >&3; head -1 <&3`
}

func TestSwitchReplacesTheGatewayAndItsToken(t *testing.T) {
	route := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") })
	config := gateway.Config{Routes: map[string]http.Handler{"/route": route}}
	m := start(t, Spec{Gateway: config})
	first := m.GatewayVariable("REPRISE_TOKEN")
	if got := output(t, m, statusLine(first)); got != "HTTP/1.0 200 OK" {
		t.Errorf("got %q", got)
	}

	must(t, m.Switch(t.Context(), "", config))
	if got := output(t, m, statusLine(first)); got != "HTTP/1.0 401 Unauthorized" {
		t.Errorf("with the earlier token: got %q", got)
	}
	if got := output(t, m, statusLine("$REPRISE_TOKEN")); got != "HTTP/1.0 200 OK" {
		t.Errorf("with the new token: got %q", got)
	}

	must(t, m.Switch(t.Context(), "", gateway.Config{}))
	if got := output(t, m, `echo "$REPRISE_TOKEN$HTTP_PROXY"`) + m.GatewayVariable("REPRISE_TOKEN"); got != "" {
		t.Errorf("with nothing to reach: got %q", got)
	}
}

func TestRestartKeepsTheRootAndChangesTheMounts(t *testing.T) {
	m := start(t, Spec{})
	output(t, m, `echo installed >/root/kept`)
	inputs := sandbox.Mount{Source: sandboxtest.Folder(t, map[string]string{"data": "mounted"}), Target: "/inputs", ReadOnly: true}
	must(t, m.Restart(t.Context(), Spec{Spec: sandbox.Spec{Mounts: []sandbox.Mount{inputs}}}))
	if got := output(t, m, `cat /root/kept /inputs/data`); got != "installed\nmounted" {
		t.Errorf("got %q", got)
	}
}

func TestAFailedChoreGivesItsCodeAndErrors(t *testing.T) {
	err := start(t, Spec{}).RunInternal(t.Context(), Script(`echo ignored; echo "no $1" >&2; exit 4`, "such file"))
	if failure, ok := errors.AsType[*ExitError](err); !ok || failure.Code != 4 || failure.Output != "no such file" {
		t.Errorf("got %v", err)
	}
}

func TestUploadCopiesReadableFilesAndLinksWithoutClutter(t *testing.T) {
	from := sandboxtest.Folder(t, map[string]string{"sub/data": "data", "run": "", "__pycache__/old.pyc": "", ".DS_Store": ""})
	must(t, os.Chmod(from+"/sub/data", 0o600))
	must(t, os.Chmod(from+"/run", 0o700))
	must(t, os.Symlink("sub/data", from+"/link"))
	m := start(t, Spec{})
	output(t, m, `mkdir '/tmp/a b'; touch '/tmp/a b/stale'`)
	must(t, m.Upload(t.Context(), Upload{From: from, To: "/tmp/a b", Before: `rm -r "$1"`, After: `cp "$1/link" /tmp/after`}))
	got := output(t, m, `cd '/tmp/a b'; find . -mindepth 1 -printf '%P %y %m\n' | LC_ALL=C sort; cat /tmp/after`)
	if want := "link l 777\nrun f 755\nsub d 755\nsub/data f 644\ndata"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := m.Upload(t.Context(), Upload{From: from + "/absent", To: "/tmp/other"}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("from a missing folder: got %v", err)
	}
}

func TestSweepEndsWhatIsNewAndSparesWhatIsAsked(t *testing.T) {
	const startServer = `python3 -c 'import socket, time; s = socket.create_server(("127.0.0.1", 0))
open("/tmp/up", "w"); time.sleep(1000)' &
		until [ -e /tmp/up ]; do sleep 0.01; done; echo $! >/tmp/server`
	const alive = `cd /tmp; for name in service server stray; do grep -qs '^State:.[RSD]' /proc/$(<$name)/status && echo $name; done`
	for name, c := range map[string]struct {
		sweep  Sweep
		alive  string
		spared []string
	}{
		"everything":  {},
		"gently":      {sweep: Sweep{KeepServices: true}, alive: "service"},
		"but servers": {sweep: Sweep{KeepServers: true}, alive: "service\nserver", spared: []string{"python3"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := start(t, Spec{})
			output(t, m, `sleep 1000 & echo $! >/tmp/service`)
			before, err := m.Census(t.Context())
			must(t, err)
			output(t, m, `sleep 1000 & echo $! >/tmp/stray; `+startServer)
			c.sweep.Before = before
			spared, err := m.Sweep(t.Context(), c.sweep)
			must(t, err)
			if got := output(t, m, alive); got != c.alive || !slices.Equal(spared, c.spared) {
				t.Errorf("%q are alive and %q were spared, want %q and %q", got, spared, c.alive, c.spared)
			}
		})
	}
}
