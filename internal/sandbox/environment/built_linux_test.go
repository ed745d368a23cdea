//go:build integration

package environment

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	packages "github.com/reprise-eval/reprise/internal/sandbox/mirror"
	"github.com/reprise-eval/reprise/internal/sandbox/registry"
	"github.com/reprise-eval/reprise/internal/sandbox/registry/registrytest"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/task"
)

var smallPreset = task.Preset{
	Name: "lab", Path: "/opt/lab", Env: []string{"LAB=north"},
	Setup: `mkdir /opt/lab; echo "echo $LAB $RANDOM$RANDOM" >/opt/lab/made; chmod +x /opt/lab/made; made; rm /etc/issue; touch /tmp/left`,
}.On(task.Resources{})

// packageWithArguments returns an environment whose Compose file builds from a base in the mirror, with an argument.
func packageWithArguments(t *testing.T) task.Environment {
	dir := sandboxtest.Folder(t, map[string]string{
		"environment/Dockerfile": "ARG BASE=" + smallPreset.Base + "\nFROM ${BASE} AS first\nFROM first\nARG WORD=default\n" +
			"RUN echo $WORD $(date +%N) >/word\nENV A=image B=image\n",
		"environment/docker-compose.yaml": `services: {main: {
			build: {context: "${CONTEXT_DIR}", args: {WORD: "${WORD:-unset}"}}, environment: {B: service, GPU: "${GPU_ID:?}"},
			cap_add: [NET_ADMIN], command: [sh, -c, "echo began >/began; exec sleep 100"]}}`,
	}) + "/environment"
	return task.Environment{
		Recipe:     dir + "/Dockerfile",
		Compose:    dir + "/docker-compose.yaml",
		ComposeEnv: []string{"WORD=given"},
		Container:  true,
	}
}

// output provides an environment, and returns its software and what a script prints in it.
func output(t *testing.T, l *Local, env task.Environment, script string) string {
	t.Helper()
	must(t, l.Check(t.Context(), env))
	ready, err := l.Provide(t.Context(), env)
	must(t, err)
	text, exit := sandboxtest.Start(t, ready.Backend, ready.Spec).Run(sandbox.Shell(script))
	if exit.Code != 0 {
		t.Fatalf("%s: exit %d: %s", script, exit.Code, text)
	}
	return strings.TrimSpace(text) + " in " + ready.Software
}

func wantPrefix(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q...", got, want)
	}
}

// mirrorWithBase makes a registry that has the base image under the small base's name the mirror of Docker Hub.
func mirrorWithBase(t *testing.T) *registrytest.Registry {
	mirror := registrytest.Start(t)
	mirror.Push(t, smallPreset.Base, registrytest.Image(t, os.Getenv("REPRISE_TEST_BASE")))
	t.Setenv(registry.Variable, mirror.URL)
	t.Setenv("REPRISE_CACHE", t.TempDir())
	return mirror
}

// testPreset builds a preset in one job, and finds it in the next.
func testPreset(t *testing.T, mirror *registrytest.Registry, local func() *Local) {
	const script = `[ ! -e /etc/issue -a ! -e /tmp/left ] && echo $LAB $(made)`
	first := output(t, local(), task.Environment{Preset: smallPreset}, script)
	wantPrefix(t, first, "north north ")
	before := mirror.Requests.Load()
	second := output(t, local(), task.Environment{Preset: smallPreset}, script)
	if second != first || mirror.Requests.Load() != before || !strings.Contains(first, " in lab-cpu on ubuntu:24.04 (sha256:") {
		t.Errorf("the first job had %s, and the second %s", first, second)
	}

	broken := smallPreset
	broken.Setup = "echo no such package; false; true"
	_, err := local().Provide(t.Context(), task.Environment{Preset: broken})
	wantError(t, err, "no such package", "--image host")
	_, err = local().Provide(t.Context(), task.Environment{Image: "lab/absent:1"})
	wantError(t, err, "named in "+registry.Variable)
}

// testBuildUsesMirrors has a Dockerfile's apt download a file from a mirror that needs a login, which the image must not keep.
func testBuildUsesMirrors(t *testing.T, local *Local) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "canary" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, "mirrored")
	}))
	defer server.Close()
	t.Setenv(packages.Variable, "only deb.debian.org/debian=http://lab:canary@"+server.Listener.Addr().String())

	base := registrytest.Start(t)
	base.Push(t, "debian:apt", registrytest.Image(t, os.Getenv("REPRISE_TEST_USERS_IMAGE")))
	t.Setenv(registry.Variable, base.URL)
	dir := sandboxtest.Folder(t, map[string]string{"Dockerfile": "FROM debian:apt\nARG PIP_INDEX_URL=https://pypi.org/simple\n" +
		"RUN /usr/lib/apt/apt-helper download-file http://deb.debian.org/debian/README /tmp/got && mv /tmp/got /got && env >/env\n"})
	const script = `! grep -q canary /env && grep -q ^PIP_INDEX_URL=http:// /env && echo $(</got) ${http_proxy:-unset}`
	wantPrefix(t, output(t, local, task.Environment{Recipe: dir + "/Dockerfile"}, script), "mirrored unset ")
}

// describeService prints what the service of packageWithArguments has, once its command has run.
const describeService = `until [ -s /began ]; do sleep 0.01; done
setpriv --dump | grep -q 'bounding.*net_admin' && echo $A $B $GPU $(</word)`

func TestIntegrationBuildsWithoutAnEngine(t *testing.T) {
	mirror := mirrorWithBase(t)
	t.Run("Preset", func(t *testing.T) { testPreset(t, mirror, func() *Local { return localWith(Auto) }) })
	t.Run("Buildah", func(t *testing.T) {
		storage := t.TempDir()
		settings := "[storage]\ndriver = 'vfs'\ngraphroot = '" + storage + "/images'\nrunroot = '" + storage + "/run'\n"
		t.Setenv("CONTAINERS_STORAGE_CONF", sandboxtest.Folder(t, map[string]string{"storage.conf": settings})+"/storage.conf")
		t.Setenv("BUILDAH_ISOLATION", "chroot")
		local := localWith(Auto)
		local.builder = "buildah"
		built := output(t, local, packageWithArguments(t), describeService)
		wantPrefix(t, built, "image service none given ")
		if onNode := output(t, localWith(Auto), packageWithArguments(t), describeService); onNode != built {
			t.Errorf("a machine that shares the cache had %s, and not %s", onNode, built)
		}
		testBuildUsesMirrors(t, local)
	})
}
