//go:build integration && full

package environment

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/apptainer"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

func TestFullPresetOnApptainer(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH")+":"+os.Getenv("REPRISE_TEST_APPTAINER")+"/bin")
	testPreset(t, mirrorWithBase(t), func() *Local {
		return &Local{Choice: apptainer.Name, backends: []backend{apptainerBackend{apptainer.New("")}}}
	})
}

func TestFullBuildsInAnEngine(t *testing.T) {
	mirror := mirrorWithBase(t)
	for _, name := range EngineNames {
		host := dockertest.Start(t, name).Host
		local := func() *Local { return localWith(name, docker.New(name, host, io.Discard)) }
		t.Run("Preset/"+name, func(t *testing.T) {
			t.Setenv("REPRISE_CACHE", t.TempDir())
			testPreset(t, mirror, local)
		})
		t.Run("Carried/"+name, func(t *testing.T) {
			env := packageWithArguments(t)
			attempt := output(t, local(), env, describeService)
			wantPrefix(t, attempt, "image service none given ")
			replay := output(t, local(), env.WithoutServices(), `[ ! -e /began ] && echo $A service none $(</word)`)
			images := t.TempDir()
			_, err := local().Export(t.Context(), env, images)
			must(t, err)

			wantError(t, localWith(Auto).Check(t.Context(), env), "reprise image build")
			t.Setenv(ImagesVariable, images)
			elsewhere := output(t, localWith(Auto), packageWithArguments(t), describeService)
			if replay != attempt || elsewhere != attempt {
				t.Errorf("the attempt had %s, the replay %s, and another machine %s", attempt, replay, elsewhere)
			}
			env.ComposeEnv = []string{"WORD=other"}
			wantError(t, localWith(Auto).Check(t.Context(), env), "reprise image build")
		})
	}
}

// A test's engine has a network of its own, so the test runs itself again in there.
func TestFullEnginesBuildThroughMirrors(t *testing.T) {
	const variable = "REPRISE_TEST_ENGINE"
	if name, host, inside := strings.Cut(os.Getenv(variable), " "); inside {
		t.Setenv("REPRISE_CACHE", t.TempDir())
		testBuildUsesMirrors(t, localWith(name, docker.New(name, host, io.Discard)))
		return
	}
	for _, name := range EngineNames {
		host := dockertest.Start(t, name).Host
		network := fmt.Sprintf("--net=/proc/%d/ns/net", listeningProcess(t, strings.TrimPrefix(host, "unix://")))
		must(t, exec.Command("nsenter", network, "ip", "address", "add", "198.51.100.1/32", "dev", "lo").Run())
		again := exec.Command("nsenter", network, os.Args[0], "-test.v", "-test.run", t.Name())
		again.Env = append(os.Environ(), variable+"="+name+" "+host)
		if printed, err := again.CombinedOutput(); err != nil || !strings.Contains(string(printed), "--- PASS") {
			t.Errorf("%s: %v: %s", name, err, printed)
		}
	}
}

// listeningProcess returns the id of the process behind a socket.
func listeningProcess(t *testing.T, socket string) int32 {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(t, err)
	defer func() { _ = syscall.Close(fd) }()
	must(t, syscall.Connect(fd, &syscall.SockaddrUnix{Name: socket}))
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	must(t, err)
	return peer.Pid
}
