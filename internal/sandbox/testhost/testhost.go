// Package testhost runs real daemons for a test, on a machine of their own with no way to any network. It needs root.
package testhost

import (
	_ "embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

//go:embed host.sh
var script []byte

// A Host is a set of namespaces and cgroups.
type Host struct {
	// Dir has the same path inside and outside.
	Dir   string
	log   string
	ended chan struct{}
}

// Start runs a bash script that starts daemons in the background, and finds Dir in $dir.
// Every trace of them is removed when the test, or the process, ends.
func Start(tb testing.TB, daemons []byte, args ...string) Host {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("/tmp", "reprise-host-") // a socket's path must be short
	must(err)
	must(errors.Join(os.WriteFile(filepath.Join(dir, "host.sh"), script, 0o644),
		os.WriteFile(filepath.Join(dir, "daemons.sh"), daemons, 0o644)))
	h := Host{Dir: dir, log: filepath.Join(tb.TempDir(), "host.log"), ended: make(chan struct{})}
	log, err := os.Create(h.log)
	must(err)
	cmd := exec.Command("bash", append([]string{filepath.Join(dir, "host.sh")}, args...)...)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir}
	cmd.Dir = dir // Podman's conmon writes a file named oom where it runs
	cmd.Stdout = log
	cmd.Stderr = log
	alive, err := cmd.StdinPipe()
	must(err)
	must(cmd.Start())
	go func() { _ = cmd.Wait(); close(h.ended) }()
	tb.Cleanup(func() {
		_ = alive.Close()
		<-h.ended
		_ = log.Close()
	})
	return h
}

// Await waits until the daemons are ready, and shows the end of their log if they never are.
func (h Host) Await(tb testing.TB, ready func() bool) {
	tb.Helper()
	for deadline := time.After(5 * time.Minute); !ready(); {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-h.ended:
		case <-deadline:
		}
		said, _ := os.ReadFile(h.log)
		tb.Fatalf("the daemons did not start:\n%s", said[max(0, len(said)-8000):])
	}
}
