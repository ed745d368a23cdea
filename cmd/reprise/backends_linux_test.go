//go:build integration

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/apptainer/apptainertest"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

// wantClassicsAsNative runs the classics on a backend, and compares each outcome with the native sandbox's.
func wantClassicsAsNative(t *testing.T, backend, image string) {
	for agent, reproduces := range map[string]bool{"oracle": true, "nop": false} {
		onHost, _ := runJob(t, "classics", "-a", agent, "--sandbox", "native")
		there, said := runJob(t, "classics", "-a", agent, "--sandbox", backend, "--image", image)
		if len(onHost.Array()) == 0 {
			t.Fatal("there are no trials")
		}
		for _, want := range onHost.Array() {
			const outcome = "[verdict,score,claims.#.met,claims.#.probe]|@ugly"
			got := there.Get(fmt.Sprintf("#(task==%s)", want.Get("task").Raw))
			if got.Get(outcome).Raw != want.Get(outcome).Raw || (got.Get("verdict").Str == "reproduced") != reproduces ||
				got.Get("conditions.sandbox").Str != backend {
				t.Errorf("%s: got %s on %s and %s natively\n%s", agent, got.Raw, backend, want.Raw, said)
			}
		}
	}
}

func TestIntegrationClassicsInDocker(t *testing.T) {
	useDocker(t)
	wantClassicsAsNative(t, "docker", dockertest.Base)
}

func TestIntegrationClassicsInApptainer(t *testing.T) {
	root, ok := apptainertest.AsUser(t)
	if !ok {
		return
	}
	image := filepath.Join(t.TempDir(), "base.sif")
	if output, err := exec.Command("apptainer", "build", "--mksquashfs-args", "-comp lz4", image, root).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if output, err := exec.Command("reprise", "doctor", "--sandbox", "apptainer").Output(); err != nil ||
		!strings.Contains(string(output), "ok    apptainer") {
		t.Errorf("%v: %s", err, output)
	}
	wantClassicsAsNative(t, "apptainer", image)
	if left, _ := filepath.Glob(filepath.Join(os.TempDir(), "reprise-sandbox-*")); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}
