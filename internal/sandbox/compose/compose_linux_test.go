package compose

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	native.Init()
	os.Exit(m.Run())
}

// specOf returns a spec with a Compose file, which has a .env beside it.
func specOf(t *testing.T, text string, variables ...string) sandbox.Spec {
	dir := sandboxtest.Folder(t, map[string]string{"environment/compose.yaml": text, "environment/.env": "GIVEN=no\nDEFAULT=dot\n"})
	return sandbox.Spec{Compose: sandbox.Compose{File: dir + "/environment/compose.yaml", Env: variables}}
}

func onHostFolders(image Defaults) Backend {
	return Backend{Backend: native.New(), Describe: func(string) (Defaults, error) { return image, nil }}
}

// await is a script that waits for a file to have content.
func await(file string) string { return "until [ -s " + file + " ]; do sleep 0.01; done; " }

func TestAServiceRunsWithoutCompose(t *testing.T) {
	logs := t.TempDir()
	spec := specOf(t, `
x-shared: &shared {working_dir: /tmp/work}
services:
  main:
    <<: *shared
    command: sh -c 'echo $$FIRST $$B $$PWD >/tmp/began; exec sleep 100'
    environment: [A=service, B=service, GIVEN, UNSET, "BOTH=${GIVEN}-${DEFAULT}-${UNSET:-else}"]
    shm_size: 8mb
    network_mode: ${NETWORK_MODE:-bridge}
    volumes: ["${HOST_LOGS}:/logs", "${HOST_LOGS}/new:/home/new", ".:/home/own:ro", "scratch:/tmp/scratch"]
    deploy: {resources: {reservations: {devices: [{device_ids: ["${GPU_ID:?}"]}]}}}
volumes: {scratch: {driver: local}}`, "HOST_LOGS="+logs, "GIVEN=yes")
	spec.Env = []string{"A=task"}
	spec.Mounts = []sandbox.Mount{{Source: logs, Target: "/logs"}}
	backend := onHostFolders(Defaults{Env: []string{"A=image", "B=image", "C=image"}, Entrypoint: []string{"env", "FIRST=entry"}})
	box := sandboxtest.Start(t, backend, spec)
	box.Want(await("/tmp/began")+`cat /tmp/began`, "entry service /tmp/work")
	box.Want(`echo $A $B $C $GIVEN ${UNSET-unset} $BOTH $PWD`, "task service image yes unset yes-dot-else /tmp/work")
	box.Want(`echo $(($(stat -fc '%b*%S' /dev/shm) >> 20)); echo made >/home/new/file; cat /logs/new/file`, "8\nmade")
	box.Refuses(`touch /home/own/file`)
	if _, binds := box.Sandbox.(sandbox.Binder); !binds {
		t.Error("it cannot open ports, which the sandbox in it can")
	}

	// As in a container, killing the command ends nothing, and a restart runs it again.
	box.Want(`rm /tmp/began; kill -9 -1; sleep 0.05; echo alive`, "alive")
	next, err := box.Restart(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = next.Close() }()
	if exit, err := next.Exec(t.Context(), sandbox.Shell(await("/tmp/began"))); err != nil || exit.Code != 0 {
		t.Errorf("after a restart: got %+v, %v", exit, err)
	}
}

func TestACommandThatEndsLosesTheSandbox(t *testing.T) {
	box := sandboxtest.Start(t, onHostFolders(Defaults{}), specOf(t, `services: {main: {command: [sh, -c, "echo no starter; exit 3"]}}`))
	var err error
	for range 1000 {
		if _, err = box.Exec(t.Context(), sandbox.Shell("sleep 0.01")); err != nil {
			break
		}
	}
	if !errors.Is(err, sandbox.ErrLost) || !strings.Contains(err.Error(), "exited 3: no starter") {
		t.Errorf("got %v", err)
	}
}

func TestTheFirstCommand(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                                "[image sh -c sleep 604800]",
		`{command: null}`:                   "[image sh -c sleep 604800]",
		`{command: [a, 1]}`:                 "[image a 1]",
		`{entrypoint: own "x", command: a}`: "[own x a]",
		`{entrypoint: [], command: a}`:      "[a]",
		`{entrypoint: ""}`:                  "[]",
	} {
		_, first, err := onHostFolders(Defaults{Entrypoint: []string{"image"}}).translate(specOf(t, "services: {main: "+text+"}"))
		if err != nil || fmt.Sprint(first.Args) != want {
			t.Errorf("%s: got %q, %v", text, first.Args, err)
		}
	}
}

func TestWhatCannotBeHonouredIsNamed(t *testing.T) {
	outside := t.TempDir()
	for text, want := range map[string]string{
		`{privileged: true}`:                         "sets privileged",
		`{healthcheck: {test: "true"}}`:              "sets healthcheck",
		`{deploy: {replicas: 2}}`:                    "sets deploy.replicas",
		`{cap_add: [cap_sys_admin]}`:                 "the capability cap_sys_admin",
		`{security_opt: [seccomp=unconfined]}`:       "security_opt: seccomp",
		`{volumes: ["` + outside + `:/x"]}`:          "the host's " + outside,
		`{volumes: ["../../x:/x"]}`:                  "the host's ../../x",
		`{volumes: ["~/x:/x"]}`:                      "the host's ~/x",
		`{volumes: ["v:/x", "v:/y"]}`:                "mounted twice",
		`{volumes: [{type: tmpfs, target: /x}]}`:     `"tmpfs"`,
		`{shm_size: large}`:                          "large",
		`{environment: {A: "${LICENCE:?a server}"}}`: "--pass-env LICENCE",
		`{command: {a: b}}`:                          "line 1",
	} {
		if _, err := Check(specOf(t, "services: {main: "+text+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestMainImage(t *testing.T) {
	spec := specOf(t,
		`services: {main: {image: out, build: {context: sub, target: last, args: {A: "${GIVEN}", N: 30, DEFAULT: , UNSET: }}}}`,
		"GIVEN=yes")
	image, err := MainImage(spec.Compose)
	got := strings.ReplaceAll(fmt.Sprint(image, err), filepath.Dir(spec.Compose.File), "")
	if got != "{ /sub /sub/Dockerfile last map[A:yes DEFAULT:dot N:30]} <nil>" {
		t.Errorf("got %s", got)
	}
	if _, err := MainImage(specOf(t, `services: {main: {build: `+t.TempDir()+`}}`).Compose); err == nil {
		t.Error("a build from outside the task was allowed")
	}
}

func FuzzService(f *testing.F) {
	f.Add(`services: {main: {command: "a 'b'", environment: [A, B=$C], volumes: [".:/x:ro", {type: volume, target: /y}], shm_size: 1g}}`)
	f.Fuzz(func(t *testing.T, text string) {
		spec := specOf(t, text)
		s, err := readService(spec)
		for _, m := range s.mounts {
			if err == nil && !HostPaths(spec)(m.Source) {
				t.Errorf("it mounts %s", m.Source)
			}
		}
	})
}
