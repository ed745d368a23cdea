package docker

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

func TestComposeFileCannotAskForTheHost(t *testing.T) {
	task, outside := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(task, "link")); err != nil {
		t.Fatal(err)
	}
	bind := func(source string) string { return `{"volumes": [{"type": "bind", "source": "` + source + `"}]}` }
	for service, refused := range map[string]bool{
		`{"privileged": true}`: true, `{"privileged": false}`: false, `{"pid": "host"}`: true, `{"ipc": "shareable"}`: false,
		`{"cap_add": ["cap_sys_admin"]}`: true, `{"cap_add": ["NET_ADMIN"]}`: false, `{"security_opt": ["seccomp=unconfined"]}`: true,
		`{"build": {"context": "` + outside + `"}}`: true, `{"devices": [{"source": "/dev/sda"}]}`: true,
		bind(outside): true, bind(task + "/link/new"): true, bind(task + "/../x"): true, bind(task + "/data/new"): false,
	} {
		var p project
		if err := json.Unmarshal([]byte(`{"services": {"main": `+service+`}}`), &p); err != nil {
			t.Fatal(err)
		}
		err := p.confine("id", sandbox.Spec{Compose: sandbox.Compose{File: task + "/environment/docker-compose.yaml"}})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "out of its sandbox") {
			t.Errorf("%s: got %v", service, err)
		}
	}
}

func TestComposeReadsOnlyTheTasksFiles(t *testing.T) {
	for text, refused := range map[string]bool{
		"services: {main: {env_file: own.env}, empty: }": false, "services: {main: {env_file: ['${CONTEXT_DIR}/own.env']}}": false,
		"services: {main: {env_file: ../../keys}}": true, "services: {main: {env_file: [{path: '${HOME}/keys'}]}}": true,
		"include: [other.yaml]": true, "services: {main: {extends: {file: other.yaml, service: x}}}": true,
	} {
		file := sandboxtest.Folder(t, map[string]string{"environment/compose.yaml": text}) + "/environment/compose.yaml"
		if err := checkReads(sandbox.Spec{Compose: sandbox.Compose{File: file}}); (err != nil) != refused {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// There is no GPU to try this on, so it holds the request to what `docker run --gpus device=...` sends.
func TestGPUsAreRequestedByName(t *testing.T) {
	var host container.HostConfig
	err := New(Docker, "", nil).passDevices(&host, sandbox.Devices{
		Nodes: []string{"/dev/nvidia1"},
		IDs:   []string{"GPU-a", "GPU-b"},
		Env:   []string{"CUDA_VISIBLE_DEVICES=0,1"},
	})
	want := []container.DeviceRequest{{Driver: "nvidia", DeviceIDs: []string{"GPU-a", "GPU-b"}, Capabilities: [][]string{{"gpu"}}}}
	if err != nil || !reflect.DeepEqual(host.DeviceRequests, want) || host.Devices != nil {
		t.Errorf("got %+v, %v", host.Resources, err)
	}
}
