//go:build integration

package environment

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/task"
)

// index serves a folder as a package index, under a name that a build sends to its proxy.
func index(t *testing.T, dir string) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	must(t, err)
	_ = server.Listener.Close()
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestIntegrationRequirements(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	address, requests := index(t, sandboxtest.Folder(t, map[string]string{"answer/answer-1.2-py3-none-any.whl": zipped(map[string]string{
		"answer.py":                     "value = 42",
		"answer-1.2.dist-info/METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1.2\n",
		"answer-1.2.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"answer-1.2.dist-info/RECORD":   "",
	})}))
	t.Setenv("PIP_INDEX_URL", address)
	dir := sandboxtest.Folder(t, map[string]string{"requirements.txt": "\ufeff-r more.txt\r\n", "more.txt": "answer>=1\n"})
	env := task.Environment{Recipe: dir + "/requirements.txt", Resources: task.Resources{CPUs: 1.5}}
	ready, err := localWith(Auto).Provide(t.Context(), env)
	must(t, err)
	if !strings.Contains(ready.Software, "answer==1.2") || !strings.Contains(ready.Software, "python==3.") {
		t.Errorf("the software is %q", ready.Software)
	}
	box := sandboxtest.Start(t, ready.Backend, ready.Spec)
	box.Want(`python3 -c 'import answer; print(answer.value)'; echo ${PIP_INDEX_URL-unset} $OMP_NUM_THREADS`, "42\nunset 2")
	box.Refuses(`touch $VIRTUAL_ENV/new`)

	before := requests.Load()
	must(t, os.WriteFile(dir+"/unrelated.md", nil, 0o644))
	if again, err := localWith(Auto).Provide(t.Context(), env); err != nil || again.Software != ready.Software ||
		requests.Load() != before {
		t.Errorf("it was built again: %v", err)
	}
	must(t, os.WriteFile(dir+"/more.txt", []byte("answer==9\n"), 0o644))
	_, err = localWith(Auto).Provide(t.Context(), env)
	wantError(t, err, "requirements.txt", "answer==9")
}

func condaRecipe(t *testing.T) string {
	const record = `{"name": "answer", "version": "1.2", "build": "0", "build_number": 0, "depends": [], "subdir": ` +
		`"noarch", "noarch": "generic"}`
	const forCUDA = `{"name": "answer", "version": "1.2", "build": "cuda", "build_number": 1, "depends": ["__cuda >=12"], "subdir": ` +
		`"noarch", "noarch": "generic"}`
	const hook = "etc/conda/activate.d/answer.sh"
	const activate = `echo NOISE=1; false; export ANSWER_DATA="$CONDA_PREFIX/share/two words" PATH="$PATH:$CONDA_PREFIX/more"`
	channel := sandboxtest.Folder(t, map[string]string{
		"source/bin/answer": "#!/bin/sh\necho 42", "source/info/index.json": record, "source/info/files": "bin/answer\n" + hook + "\n",
		"source/" + hook: activate,
		"source/info/paths.json": fmt.Sprintf(`{"paths_version": 1, "paths": [
			{"_path": "bin/answer", "path_type": "hardlink", "size_in_bytes": 17},
			{"_path": %q, "path_type": "hardlink", "size_in_bytes": %d}]}`, hook, len(activate)),
		"lab/noarch/repodata.json": `{"packages": {"answer-1.2-0.tar.bz2": ` + record + `, "answer-1.2-cuda.tar.bz2": ` + forCUDA + `}}`,
	})
	must(t, os.Chmod(channel+"/source/bin/answer", 0o755))
	for _, name := range []string{"answer-1.2-0.tar.bz2", "answer-1.2-cuda.tar.bz2"} {
		must(t, exec.Command("tar", "-C", channel+"/source", "-cjf", channel+"/lab/noarch/"+name, "bin", "etc", "info").Run())
	}
	address, _ := index(t, channel)
	t.Setenv("CONDA_CHANNEL_ALIAS", address)
	return sandboxtest.Folder(t, map[string]string{
		"environment.yml": "name: own\nchannels: [lab]\ndependencies: [answer]\nvariables: {LAB: north}\n",
	}) + "/environment.yml"
}

func wantAnswer(t *testing.T, local *Local, env task.Environment) {
	ready, err := local.Provide(t.Context(), env)
	must(t, err)
	if !strings.Contains(ready.Software, "environment.yml (answer-1.2-0)") {
		t.Errorf("the software is %q", ready.Software)
	}
	box := sandboxtest.Start(t, ready.Backend, ready.Spec)
	box.Want(`answer`, "42")
	box.Want(`echo "$ANSWER_DATA,${PATH##*:},$LAB,${NOISE-}${CONDA_CHANNEL_ALIAS-}${PREFIX-}"`,
		prefix+"/share/two words,"+prefix+"/more,north,")
	box.Refuses(`echo $PATH | grep /tmp`)
}

func TestIntegrationConda(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	env := task.Environment{Recipe: condaRecipe(t)}
	wantAnswer(t, localWith(Auto), env)

	env.Resources.GPUs = 1
	for _, c := range []struct{ driver, want string }{{"", "answer-1.2-cuda"}, {"11.8", "answer-1.2-0"}} {
		t.Setenv("CONDA_OVERRIDE_CUDA", c.driver)
		ready, err := localWith(Auto).Provide(t.Context(), env)
		must(t, err)
		if !strings.Contains(ready.Software, c.want) {
			t.Errorf("with a GPU and the driver %q, the software is %q", c.driver, ready.Software)
		}
	}
}

func TestIntegrationEngineImages(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	engines := []*docker.Engine{docker.New(docker.Docker, dockertest.Start(t, docker.Docker).Host, io.Discard)}
	t.Run("RecipeInAContainer", func(t *testing.T) {
		wantAnswer(t, localWith(docker.Docker, engines...),
			task.Environment{Image: dockertest.Base, Recipe: condaRecipe(t)})
	})
	t.Run("NativeConformanceOnAnImage", func(t *testing.T) {
		ready, err := localWith(Auto, engines...).Provide(t.Context(), task.Environment{Image: dockertest.Base})
		must(t, err)
		if ready.Backend.Name() != native.Name {
			t.Fatalf("%s was chosen", ready.Backend.Name())
		}
		sandboxtest.Run(t, onImage{ready.Backend, ready.Spec.Image})
	})
}

type onImage struct {
	sandbox.Backend
	root string
}

func (b onImage) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	spec.Image = b.root
	return b.Backend.Start(ctx, spec)
}
