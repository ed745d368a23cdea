//go:build integration

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/gpu/gputest"
	"github.com/reprise-eval/reprise/internal/sandbox/registry/registrytest"
)

// standInDriver gives the test two stand-in GPUs and a compiled driver, and returns the folders of each.
func standInDriver(t *testing.T) (devices, libraries string) {
	devices, libraries = t.TempDir(), t.TempDir()
	if err := gputest.Install(devices, "NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3"); err != nil {
		t.Fatal(err)
	}
	if err := gputest.CompileDriver(libraries, devices); err != nil {
		t.Fatal(err)
	}
	return devices, libraries
}

func TestIntegrationTheDriverReachesAnImage(t *testing.T) {
	devices, libraries := standInDriver(t)
	t.Setenv("PATH", devices+":"+os.Getenv("PATH"))
	t.Setenv("LD_LIBRARY_PATH", libraries)
	t.Setenv("REPRISE_DEV_DIR", devices)
	t.Setenv("CUDA_VISIBLE_DEVICES", "1")

	// The replay gives a result only if it has the driver, even with none of the variables that lead to it.
	agent := filepath.Join(t.TempDir(), "agent.sh")
	script := `cat >reproduce.sh <<'END'
set -e
[ $CUDA_VISIBLE_DEVICES = 0 ]
[ "$(nvidia-smi -L | grep -o 'GPU-[-0-9a-f]*')" = ` + gputest.UUID(1) + ` ]
[ -z "$(env $KEPT LD_PRELOAD=libcuda.so.1 sh -c : 2>&1)" ]
mkdir -p outputs
echo '{"slope": 0.5}' >outputs/results.json
END`
	run := func(t *testing.T, kept, image string) (status, detail string) {
		if err := os.WriteFile(agent, []byte(strings.Replace(script, "$KEPT", kept, 1)), 0o755); err != nil {
			t.Fatal(err)
		}
		ran, said := runJob(t, "testdata/fixtures/line", "-a", "script:"+agent, "--gpus", "1", "--sandbox", "native", "--image", image,
			"--no-experiments")
		return ran.Get("0.[status,replay.exit_code]").Raw, ran.Raw + said
	}
	registry := registrytest.Start(t)
	registry.Push(t, "debian:test", registrytest.Image(t, os.Getenv("REPRISE_TEST_USERS_IMAGE")))
	t.Setenv("REPRISE_REGISTRY_MIRROR", registry.URL)
	const image = "debian:test"
	if status, detail := run(t, "-i", image); status != `["scored",0]` {
		t.Errorf("in an image: %s", detail)
	}
	if status, detail := run(t, "", "host"); status != `["scored",0]` {
		t.Errorf("on the host's folders: %s", detail)
	}

	// A library that needs one which is nowhere does not load, and that is no zero.
	file := filepath.Join(libraries, "libcuda.so."+gputest.Version)
	library, err := os.ReadFile(file)
	if err != nil || os.WriteFile(file, []byte(strings.ReplaceAll(string(library), "libc.so.6", "libq.so.6")), 0o755) != nil {
		t.Fatal(err)
	}
	for _, image := range []string{image, "host"} {
		if status, detail := run(t, "", image); status != `["unscored"]` || !strings.Contains(detail, "libq.so.6") {
			t.Errorf("with a broken driver in %s: %s", image, detail)
		}
	}
}
