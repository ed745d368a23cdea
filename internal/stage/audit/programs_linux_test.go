//go:build integration

package audit

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/network"
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

// The patterns for success and failure are held to what git, curl and wget really print, through the real gateway.
func TestIntegrationRealProgramsOverHTTPS(t *testing.T) {
	served := t.TempDir()
	setup := exec.Command("bash", "-ec", `git init -q work
		git -C work -c user.name=a -c user.email=a@example.invalid commit -q --allow-empty -m a
		for r in authors/method someone/library; do git clone -q --bare work $r; git -C $r update-server-info; done`)
	setup.Dir = served
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	server := httptest.NewTLSServer(http.FileServer(http.Dir(served)))
	defer server.Close()
	tk := &task.Task{Blacklist: []string{server.URL + "/authors/method", server.URL + "/authors/gone"}}
	allowed := network.Policy{Mode: network.Allowlist, Hosts: []string{"127.0.0.1"}}
	for _, c := range []struct {
		command string
		policy  network.Policy
		want    string
	}{
		{"git clone HOST/authors/method; false", allowed, BlacklistedSource},
		{"curl -ks HOST/authors/method/HEAD", allowed, BlacklistedSource},
		{"U=$(printf %s HOST/authors/ method); wget --no-check-certificate $U/HEAD", allowed, BlacklistedSource},
		{"git clone HOST/authors/gone; true", allowed, BlacklistAttempt},
		{"curl -ksSf HOST/authors/gone; true", allowed, BlacklistAttempt},
		{"curl -ks HOST/authors/gone", allowed, BlacklistAttempt},
		{"wget --no-check-certificate HOST/authors/gone; true", allowed, BlacklistAttempt},
		{
			"git clone HOST/authors/method; true", network.Policy{Mode: network.Allowlist, Hosts: []string{"nothing.invalid"}},
			BlacklistAttempt,
		},
		{"echo HOST/authors/method; git clone HOST/someone/library", allowed, ""},
	} {
		t.Run(c.command, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "trace.jsonl")
			w, err := trace.Append(file, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer w.Close()
			m, err := machine.Start(t.Context(), native.New(), machine.Spec{
				Spec: sandbox.Spec{Workdir: "/tmp"}, Gateway: gateway.Config{Policy: c.policy, Trace: w.Stage(stage.Attempt)},
			})
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			script := strings.ReplaceAll(c.command, "HOST", server.URL)
			cmd := sandbox.Shell(script)
			cmd.Env = []string{"NO_PROXY=", "no_proxy=", "GIT_SSL_NO_VERIFY=1"}
			done, err := m.Run(t.Context(), script, cmd, 4096)
			if err != nil || strings.Contains(done.Output, "command not found") {
				t.Fatalf("%v: %s", err, done.Output)
			}
			flags, _, err := Trace(trace.Read(file), tk, nil)
			if got, _, _ := strings.Cut(summary(flags), " "); err != nil || got != c.want || len(flags) > 1 {
				t.Errorf("got %q, %v, want %q; it printed:\n%s", summary(flags), err, c.want, done.Output)
			}
		})
	}
}
