package environment

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/task"
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

// publishImage puts an image of this machine's bash in a registry on loopback, and returns its name.
func publishImage(t *testing.T) string {
	libraries, err := exec.Command("ldd", "/bin/bash").Output()
	must(t, err)
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	add := func(name string, mode int64, content []byte) {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content)), Uid: 77}))
		_, _ = archive.Write(content)
	}
	for _, file := range append(regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1), "/bin/bash") {
		content, err := os.ReadFile(file)
		must(t, err)
		add(file, 0o755, content)
	}
	add("app/private", 0, []byte("shipped"))
	must(t, archive.Close())
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: []string{"PATH=/bin", "A=image", "B=image"}, WorkingDir: "/app"},
	})
	must(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	must(t, err)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	tag, err := name.NewTag(server.Listener.Addr().String() + "/lab/bash:1")
	must(t, err)
	must(t, remote.Write(tag, image))
	return tag.String()
}

func TestNativeSandboxRunsAnImage(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	local, image := localWith(Auto), publishImage(t)
	ready, err := local.Provide(t.Context(), task.Environment{Image: image, Env: []string{"B=task"}})
	must(t, err)
	if !strings.HasPrefix(ready.Software, image+" (sha256:") {
		t.Errorf("the software is %q", ready.Software)
	}
	work := t.TempDir()
	ready.Spec.Mounts = append(ready.Spec.Mounts, sandbox.Mount{Source: work, Target: "/home/submission"})
	resolver := sandboxtest.Folder(t, map[string]string{"resolv.conf": "nameserver 127.0.0.53"}) + "/resolv.conf"
	ready.Spec.Mounts = append(ready.Spec.Mounts, sandbox.Mount{Source: resolver, Target: "/etc/resolv.conf", ReadOnly: true})
	first := sandboxtest.Start(t, ready.Backend, ready.Spec)
	first.Want(`echo $(</etc/resolv.conf)`, "nameserver 127.0.0.53")
	first.Want(`echo $PWD $PATH $A $B $(<private) /usr/*; echo changed >private; : >/bin/new >/tmp/new >/home/submission/new`,
		"/app /bin image task shipped /usr/*")
	sandboxtest.Start(t, ready.Backend, ready.Spec).Want(`echo $(<private) /bin/*`, "shipped /bin/bash")
	next, err := first.Restart(t.Context(), ready.Spec)
	must(t, err)
	defer func() { must(t, next.Close()) }()
	if exit, err := next.Exec(t.Context(), sandbox.Shell(`[[ $(<private) = changed && -e /bin/new ]]`)); err != nil || exit.Code != 0 {
		t.Errorf("after a restart: got %+v, %v", exit, err)
	}
	must(t, os.Remove(filepath.Join(work, "new")))

	// An image that cannot be had is a fault of the run, and not a reason to refuse the job.
	absent := task.Environment{Image: image + "-absent"}
	must(t, local.Check(t.Context(), absent))
	_, err = local.Provide(t.Context(), absent)
	wantError(t, err, absent.Image)
}

func TestImageAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	dir, err := os.MkdirTemp("", "reprise-test-")
	must(t, err)
	defer func() { _ = os.RemoveAll(dir) }()
	must(t, os.Chmod(dir, 0o755))
	must(t, exec.Command("install", os.Args[0], dir+"/test").Run())
	cmd := exec.Command(dir+"/test", "-test.run=^TestNativeSandboxRunsAnImage$", "-test.v")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS")) {
		t.Errorf("%v: %s", err, output)
	}
}

func TestCheckSaysWhatIsMissing(t *testing.T) {
	absent := []*docker.Engine{docker.New(docker.Docker, "unix://"+t.TempDir()+"/none.sock", io.Discard)}
	composed := func(text string) task.Environment {
		dir := sandboxtest.Folder(t, map[string]string{"environment/docker-compose.yaml": text})
		return task.Environment{Compose: dir + "/environment/docker-compose.yaml"}
	}
	for _, c := range []struct {
		choice string
		env    task.Environment
		want   string
	}{
		{Auto, task.Environment{Recipe: "/t/Dockerfile"}, "needs environment/Dockerfile built"},
		{Auto, task.Environment{Container: true}, "docker does not answer"},
		{Auto, composed("services: {main: {image: x}, db: {image: y}}"), "the service db beside main"},
		{native.Name, composed("services: {main: {image: x, sysctls: {a: 1}}}"), "it sets sysctls"},
		{native.Name, composed("services: {main: {}}"), "takes an image"},
		{Auto, composed("services: {main: {build: {args: ['BASE=${BASE:?whose}']}}}"), "--pass-env BASE"},
		{docker.Docker, task.Environment{}, "set DOCKER_HOST"},
	} {
		wantError(t, localWith(c.choice, absent...).Check(t.Context(), c.env), c.want)
	}
	broken := localWith(Auto, absent...)
	broken.backends[0] = nativeBackend{Backend: native.New(), works: func() error { return context.DeadlineExceeded }}
	wantError(t, broken.Check(t.Context(), task.Environment{}), "deadline", "Nor is there a container engine")
}

// localWith returns a provider that has the native sandbox, which is taken to work, and the engines.
func localWith(choice string, engines ...*docker.Engine) *Local {
	l := &Local{Choice: choice, engines: engines}
	l.backends = []backend{nativeBackend{Backend: native.New(), works: func() error { return nil }}}
	for _, engine := range engines {
		l.backends = append(l.backends, engineBackend{engine})
	}
	return l
}
