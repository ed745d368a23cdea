//go:build integration || full

package docker

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T, e *Engine, dir string) Image {
	t.Helper()
	image, err := e.Build(t.Context(), Build{Context: dir, Dockerfile: filepath.Join(dir, "Dockerfile")})
	must(t, err)
	return image
}

func (e onBase) builds(t *testing.T) {
	dir := sandboxtest.Folder(t, map[string]string{
		"Dockerfile":    "FROM " + dockertest.Base + "\nCOPY . /app\n",
		".dockerignore": "secret\nDockerfile\n", "data": "one", "secret": "",
	})
	again := func() Image { return build(t, New(e.name, e.host, io.Discard), dir) }
	first := again()
	must(t, os.WriteFile(dir+"/secret", []byte("ignored"), 0o644))
	must(t, os.Chtimes(dir+"/data", time.Now(), time.Unix(1e9, 0)))
	if again().ID != first.ID {
		t.Error("a change that cannot reach the image built another")
	}
	must(t, os.WriteFile(dir+"/data", []byte("two"), 0o644))
	sandboxtest.Start(t, e, sandbox.Spec{Image: again().ID}).Want(`ls /app; cat /app/data`, "data\ntwo")

	must(t, os.WriteFile(dir+"/Dockerfile", []byte("FROM "+dockertest.Base+"\nCOPY absent /\n"), 0o644))
	if _, err := New(e.name, e.host, io.Discard).Build(t.Context(), Build{
		Context:    dir,
		Dockerfile: dir + "/Dockerfile",
	}); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("a broken build: got %v", err)
	}
}

func (e onBase) usersAndEntrypoint(t *testing.T) {
	image := build(t, e.Engine, sandboxtest.Folder(t, map[string]string{"Dockerfile": "FROM " + dockertest.Base + `
ENV OWN=image
WORKDIR /usr/share
USER daemon
ENTRYPOINT ["sh", "-c", "sleep 7200 & echo $! $GIVEN >/tmp/started; exec \"$@\"", "sh"]`}))
	box := sandboxtest.Start(t, e, sandbox.Spec{Image: image.ID, Entrypoint: true, Env: []string{"GIVEN=spec"}})
	box.Want(`until [ -s /tmp/started ]; do sleep 0.01; done; echo $(id -un) $PWD $OWN >/dev/stdout; sleep 7201 & echo $! >/tmp/mine`,
		"daemon /usr/share image")
	must(t, box.Halt(t.Context()))
	box.Want(`read pid given </tmp/started; echo $given; grep -c sleeping /proc/$pid/status; `+
		`! grep -s sleeping /proc/$(</tmp/mine)/status`, "spec\n1")
	for user, want := range map[string]string{"root": "0\n", "4321": "4321\n"} {
		if got, _ := box.Run(sandbox.Command{Args: []string{"id", "-u"}, User: user}); got != want {
			t.Errorf("as %s: got %q", user, got)
		}
	}
	if _, exit := box.Run(sandbox.Command{Args: []string{"true"}, User: "absent"}); exit.Code == 0 {
		t.Error("a user who does not exist ran a command")
	}
}

// An agent that tidies up too well must not turn its own result into a lost sandbox.
func (e onBase) outlivesKillAll(t *testing.T) {
	box := sandboxtest.Start(t, e, sandbox.Spec{})
	listener, err := box.Listen(t.Context())
	must(t, err)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 5<<20)) }))
	}()
	box.Run(sandbox.Shell(`kill -TERM 1; kill -KILL -1`))
	must(t, box.Halt(t.Context()))
	fetch := `python3 -c 'import urllib.request as r; print(len(r.urlopen("http://` + listener.Addr().String() + `").read()))' 2>/dev/null`
	box.Want(`until `+fetch+` || ((SECONDS > 60)); do sleep 0.1; done`, "5242880")
	box.Run(sandbox.Shell(`rm -f $(type -ap cat)`)) // which may take away its own wrapper's
	box.Want(`type -p cat; printf 'a\0b'`, "a\x00b")
}

func (e onBase) handsFilesBack(t *testing.T) {
	hostUser = func() int { return 1000 }
	defer func() { hostUser = os.Geteuid }()
	dir := t.TempDir()
	started := sandboxtest.Start(t, e, sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir, Target: "/work"}}})
	must(t, os.Chown(filepath.Join(started.Sandbox.(*box).claim.Dir, "relay"), 1000, 1000))
	started.Want(`mkdir /work/locked; touch /work/locked/file; ln -s /etc/passwd /work/link; chown daemon /work/locked; `+
		`chmod 0 /work/locked`, "")
	must(t, started.Halt(t.Context()))
	started.Want(`stat -c %u /etc/passwd; stat -c %a /work/locked`, "0\n700")
	if info, err := os.Stat(dir + "/locked/file"); err != nil || info.Sys().(*syscall.Stat_t).Uid != 1000 {
		t.Errorf("got %+v, %v", info, err)
	}
}

// A container with an entry point goes on running until it is swept.
func (e onBase) sweepsOnlyTheDead(t *testing.T) {
	neighbour := sandboxtest.Start(t, e, sandbox.Spec{})
	started, err := e.Start(t.Context(), sandbox.Spec{Entrypoint: true})
	must(t, err)
	dead := started.(*box)
	must(t, e.Orphan(dead))
	sandboxtest.Start(t, e.Successor(), sandbox.Spec{})
	if _, err := e.api.ContainerInspect(t.Context(), dead.main.id, client.ContainerInspectOptions{}); err == nil {
		t.Error("the dead job's container is still there")
	}
	neighbour.Want("echo alive", "alive")
}

func (e onBase) endsByItsDeadline(t *testing.T) {
	brief := onBase{New(e.name, e.host, io.Discard)}
	brief.lifetime = 6 * time.Second
	box := sandboxtest.Start(t, brief, sandbox.Spec{Entrypoint: true})
	if exit, err := box.Exec(t.Context(), sandbox.Shell("sleep 60")); !errors.Is(err, sandbox.ErrLost) {
		t.Errorf("got %+v, %v; want ErrLost", exit, err)
	}
}

func (e onBase) composes(t *testing.T) {
	t.Setenv("HOST_SECRET", "canary")
	dir := sandboxtest.Folder(t, map[string]string{
		"environment/web/Dockerfile": "FROM " + dockertest.Base + "\nARG WORD\nENV WORD=$WORD\n",
		"environment/docker-compose.yaml": `
services:
  main:
    environment: {SEEN: "${GIVEN} ${HOST_SECRET:-unset} $$literal"}
    depends_on: {web: {condition: service_healthy}}
    volumes: ["shared:/shared"]
    deploy: {resources: {limits: {cpus: "0", memory: 0M}}}
  web:
    build: {context: web, args: {WORD: built}}
    working_dir: /shared
    command: sh -c 'sleep 1; echo $$WORD >word; exec python3 -m http.server 80'
    healthcheck: {test: "bash -c ': </dev/tcp/127.0.0.1/80'", interval: 500ms, retries: 100}
    ports: ["8080:80"]
    volumes: ["shared:/shared"]
volumes: {shared: {}}
`})
	work := t.TempDir()
	spec := sandbox.Spec{
		Image:   dockertest.Base,
		Compose: sandbox.Compose{File: dir + "/environment/docker-compose.yaml", Env: []string{"GIVEN=given"}, Timeout: 90 * time.Second},
		Mounts:  []sandbox.Mount{{Source: work, Target: "/work"}},
		Env:     []string{"NO_PROXY=localhost", "PRICE=$5"},
		Limits:  sandbox.Limits{CPUs: 1, MemoryMB: 512},
	}
	box := sandboxtest.Start(t, e, spec)
	const fetch = `python3 -c 'import urllib.request as r; print(r.urlopen("http://web/word").read().decode())'`
	box.Want(`echo $SEEN $PRICE $NO_PROXY; touch /work/made /kept; `+fetch, "given unset $literal $5 localhost,web\nbuilt")
	networks, _ := e.api.NetworkList(t.Context(), client.NetworkListOptions{Filters: client.Filters{}.Add("label", ownerLabel)})
	if all := networks.Items; e.name == Docker && (len(all) != 1 || !all[0].Internal) || e.name == Podman && len(all) > 0 {
		t.Errorf("the networks are %+v", all)
	}
	if got, _ := box.Run(sandbox.Command{Service: "web", Args: []string{"cat", "word"}}); got != "built\n" {
		t.Errorf("in the sidecar: got %q", got)
	}
	if got, exit := box.Run(sandbox.Command{
		Service: "web",
		Args:    []string{"sh", "-c", "sleep 1000; echo late"},
		Timeout: time.Second,
	}); !exit.TimedOut || got != "" {
		t.Errorf("a timeout in the sidecar: got %q, %+v", got, exit)
	}
	next, err := box.Restart(t.Context(), spec)
	must(t, err)
	if exit, err := next.Exec(t.Context(), sandbox.Shell(`ls /kept /work/made /shared/word && `+fetch)); err != nil || exit.Code != 0 {
		t.Errorf("after a restart: got %+v, %v", exit, err)
	}
	must(t, next.Close())
	owned := client.Filters{}.Add("label", ownerLabel)
	networks, _ = e.api.NetworkList(t.Context(), client.NetworkListOptions{Filters: owned})
	volumes, _ := e.api.VolumeList(t.Context(), client.VolumeListOptions{Filters: owned})
	if len(networks.Items)+len(volumes.Items) > 0 {
		t.Errorf("%v and %v are left", networks.Items, volumes.Items)
	}
}

func (e onBase) composesMainAlone(t *testing.T) {
	dir := sandboxtest.Folder(t, map[string]string{
		"environment/docker-compose.yaml": "services: {main: {shm_size: 8m, network_mode: bridge}}",
	})
	box := sandboxtest.Start(t, e, sandbox.Spec{Compose: sandbox.Compose{File: dir + "/environment/docker-compose.yaml"}})
	box.Want(`echo $(($(stat -fc '%b * %S' /dev/shm) >> 20)); grep -vc ^Iface /proc/net/route; true`, "8\n0")
}
