//go:build full

package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/compose"
	"github.com/reprise-eval/reprise/internal/sandbox/kube/kubetest"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

// onNode is a cluster whose sandboxes default to the base image, and that tests can break.
type onNode struct {
	*Backend
	node *kubetest.Node
}

func (c onNode) with(config Config) onNode { return onNode{New(config), c.node} }

func (c onNode) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	spec.Image = cmp.Or(spec.Image, kubetest.Base)
	return c.Backend.Start(ctx, spec)
}

func nameOf(s sandbox.Sandbox) string { return s.(*box).claim.ID }

func (c onNode) Kill(s sandbox.Sandbox) error {
	_, err := c.node.Run("kubectl delete -n reprise --wait=false pod " + nameOf(s))
	return err
}

func (c onNode) Freeze(s sandbox.Sandbox) error {
	s.(*box).main.Load().Link.Patience = 3 * time.Second
	_, err := c.node.Run(`id=$(kubectl get -n reprise pod ` + nameOf(s) + ` -o 'jsonpath={.status.containerStatuses[0].containerID}')
		ctr task pause ${id#*//}; (sleep 30; ctr task resume ${id#*//}) >/dev/null 2>&1 &`)
	return err
}

func (onNode) Orphan(s sandbox.Sandbox) error {
	s.(*box).link.Cut()
	_ = s.(*box).claim.Release(io.EOF)
	return nil
}

func (c onNode) Successor() sandbox.Backend {
	next := c.with(c.config)
	next.lease = 45 * time.Second
	return next
}

func (c onNode) Holdings() (existing, running []string, err error) {
	var pods struct{ Items []pod }
	if _, err = c.Ping(context.Background()); err == nil {
		err = c.call(context.Background(), http.MethodGet, "", nil, &pods)
	}
	for _, p := range pods.Items {
		existing = append(existing, p.Metadata.Name)
		if p.Status.Phase == "Running" {
			running = append(running, p.Metadata.Name)
		}
	}
	return existing, running, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c onNode) refuses(t *testing.T, spec sandbox.Spec, want string) {
	t.Helper()
	if box, err := c.Start(t.Context(), spec); err == nil {
		t.Errorf("started, and should have said %q (closing: %v)", want, box.Close())
	} else if !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func (c onNode) runsAService(t *testing.T) {
	dir := sandboxtest.Folder(t, map[string]string{
		"environment/data/file": "shown",
		"environment/compose.yaml": `services: {main: {command: [sh, -c, "echo $$A $$B >/began; exec sleep 100"],
			environment: {B: service}, volumes: ["./data:/data:ro"]}}`,
	})
	image := compose.Defaults{Entrypoint: []string{"env", "A=entry"}}
	backend := compose.Backend{Backend: c, Describe: func(string) (compose.Defaults, error) { return image, nil }}
	box := sandboxtest.Start(t, backend, sandbox.Spec{Compose: sandbox.Compose{File: dir + "/environment/compose.yaml"}})
	box.Want(`until [ -s /began ]; do sleep 0.1; done; echo $(</began) $(</data/file)`, "entry service shown")
	if _, copies := box.Sandbox.(sandbox.Copier); !copies {
		t.Error("its mounts are not known to be copies")
	}
}

func TestFullKubernetes(t *testing.T) {
	c := onNode{node: kubetest.Start(t, "../../../deploy/kubernetes.yaml")}.with(Config{})
	t.Run("Conformance", func(t *testing.T) { sandboxtest.Run(t, c) })
	t.Run("Parallel", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"HasOnlyWhatItNeeds": c.hasOnlyWhatItNeeds, "IsOfflineWhateverThePolicy": c.isOffline, "CopiesOnlyChanges": c.copiesOnlyChanges,
			"CarriesTheRoot": c.carriesTheRoot, "OutlivesAMemoryKill": c.outlivesAMemoryKill, "QueuesForGPUs": c.queuesForGPUs,
			"MountsVolumes": c.mountsVolumes, "EndsAtItsDeadline": c.endsAtItsDeadline, "SaysWhyItCannotStart": c.saysWhyItCannotStart,
			"KeepsItsKeeper": c.keepsItsKeeper, "RunsAService": c.runsAService,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("ABrokenStreamIsNoResult", c.brokenStreams)
	t.Run("SweepsARunningOrphan", c.sweepsARunningOrphan)
	t.Run("RefusesAnUnfitNamespace", c.refusesAnUnfitNamespace)
}

func (c onNode) hasOnlyWhatItNeeds(t *testing.T) {
	box := sandboxtest.Start(t, c, sandbox.Spec{Env: []string{"TASK_KEY=canary"}, Limits: sandbox.Limits{CPUs: 0.25, MemoryMB: 200}})
	box.Want(`echo $TASK_KEY $NVIDIA_VISIBLE_DEVICES; ls -d /var/run/secrets `+storeDir+` 2>/dev/null; true`, "canary void")
	get := "kubectl get -n reprise pod " + nameOf(box.Sandbox) + " -o "
	if strings.Contains(c.node.Must(t, get+"json"), "canary") {
		t.Error("a variable is in the pod's manifest")
	}
	got := c.node.Must(t,
		get+`'jsonpath={.spec.containers[0].resources.limits} {.spec.activeDeadlineSeconds} {.metadata.labels.reprise/pid}'`)
	if want := fmt.Sprint(`{"cpu":"250m","memory":"200Mi"} 604800 `, os.Getpid()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// This node accepts a policy that denies everything, and does not enforce it.
func (c onNode) isOffline(t *testing.T) {
	c.node.Must(t, `echo '{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: `+
		`{}, policyTypes: [Ingress, Egress]}}' | sed '1i---' | kubectl apply -n reprise -f -`)
	const dialKubelet = `: <>/dev/tcp/10.99.0.1/10250`
	box := sandboxtest.Start(t, c, sandbox.Spec{})
	box.Refuses(dialKubelet)
	box.Refuses(`python3 -c 'import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"eth0", 1))'`)

	// What a network plug-in might do to a pod that it takes for broken.
	c.node.Must(t, `id=$(kubectl get -n reprise pod `+nameOf(box.Sandbox)+` -o 'jsonpath={.status.containerStatuses[0].containerID}')
		nsenter --net --target $(ctr task list | grep ${id#*//} | awk '{print $2}') \
			sh -c 'ip link set eth0 up; ip route add default via 10.88.0.1'`)
	box.Want(dialKubelet, "")
	if err := box.Halt(t.Context()); !errors.Is(err, sandbox.ErrLost) || !strings.Contains(err.Error(), "route through eth0") {
		t.Errorf("a pod that came online again: got %v", err)
	}
}

func (c onNode) copiesOnlyChanges(t *testing.T) {
	outside := sandboxtest.Folder(t, map[string]string{"file": "host"})
	dir := sandboxtest.Folder(t, map[string]string{"same": "", "gone/deep/file": "", "swapped/file": "", "edited": "old", "file": ""})
	spec := sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir, Target: "/work"}}, Workdir: "/work", Env: []string{"OUTSIDE=" + outside}}
	stat := func(name string) *syscall.Stat_t {
		info, err := os.Lstat(filepath.Join(dir, name))
		must(t, err)
		return info.Sys().(*syscall.Stat_t)
	}
	want := func(name, content string) {
		t.Helper()
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != content || (err != nil) != (content == "") {
			t.Errorf("%q holds %q (%v), want %q", name, got, err, content)
		}
	}
	before := stat("same").Ctim
	box := sandboxtest.Start(t, c, spec)
	box.Want(`rm -r gone swapped file; ln -s $OUTSIDE swapped; mkdir file; echo -n new >edited
		echo -n odd >$'file/-\n\xff*'; echo -n made >cleared
		ln edited linked; mkfifo pipe; truncate -s 1G sparse; chmod 4000 edited
		python3 -c 'import mmap, time; f = open("mapped", "w+b"); f.truncate(1); m = mmap.mmap(f.fileno(), 1); m[0] = 49
open("/tmp/first", "w")
import os
while not os.path.exists("/tmp/go"): time.sleep(0.05)
m[0] = 50; open("/tmp/second", "w"); time.sleep(1000)' &
		until [ -e /tmp/first ]; do sleep 0.05; done`, "")
	must(t, box.Sandbox.(sandbox.Copier).CopyOut(t.Context()))
	want("mapped", "1")
	box.Want(`touch /tmp/go; until [ -e /tmp/second ]; do sleep 0.05; done`, "")
	must(t, box.Halt(t.Context()))
	for name, content := range map[string]string{
		"mapped":        "2",
		"edited":        "new",
		"linked":        "new",
		"file/-\n\xff*": "odd",
		"gone":          "",
		"swapped/file":  "host",
		"cleared":       "made",
	} {
		want(name, content)
	}
	if sparse := stat("sparse"); stat("same").Ctim != before || sparse.Size != 1<<30 || sparse.Blocks > 1000 ||
		stat("edited").Mode&0o7777 != 0o600 {
		t.Errorf("got %+v, %+v and %+v", stat("same"), sparse, stat("edited"))
	}

	// As a replay clears what its setup left among the outputs.
	must(t, errors.Join(os.Remove(dir+"/cleared"), os.Remove(dir+"/sparse")))
	next, err := box.Restart(t.Context(), spec)
	must(t, err)
	defer func() { must(t, next.Close()) }()
	if exit, err := next.Exec(t.Context(), sandbox.Shell(`[ -s edited -a ! -e cleared ]`)); err != nil || exit.Code != 0 {
		t.Errorf("a cleared file came back: %+v, %v", exit, err)
	}
}

func (c onNode) carriesTheRoot(t *testing.T) {
	box := sandboxtest.Start(t, c, sandbox.Spec{})
	box.Want(`rm /usr/bin/yes; rm -r /usr/share/dpkg /etc/apt; echo now a file >/etc/apt; mkdir -p /home/inputs; `+
		`echo a >/home/inputs/own; echo b >/kept`, "")
	inputs := sandbox.Spec{Mounts: []sandbox.Mount{{Source: t.TempDir(), Target: "/home/inputs", ReadOnly: true}}}
	last := box.Sandbox
	for range 2 {
		var err error
		last, err = last.Restart(t.Context(), inputs)
		must(t, err)
	}
	defer func() { must(t, last.Close()) }()
	var said strings.Builder
	cmd := sandbox.Shell(`ls /usr/bin/yes /usr/share/dpkg /home/inputs/own; cat /etc/apt /kept`)
	cmd.Stdout = &said
	if _, err := last.Exec(t.Context(), cmd); err != nil || said.String() != "now a file\nb\n" {
		t.Errorf("got %q, %v", &said, err)
	}
}

// Under cgroup v2 the kill takes the whole container. Here the first process is made its victim.
func (c onNode) outlivesAMemoryKill(t *testing.T) {
	dir := t.TempDir()
	box := sandboxtest.Start(t, c, sandbox.Spec{
		Mounts:  []sandbox.Mount{{Source: dir, Target: "/work"}},
		Workdir: "/work",
		Limits:  sandbox.Limits{MemoryMB: 64},
	})
	_, exit := box.Run(sandbox.Shell(`echo kept >result; touch /marker; echo 1000 >/proc/1/oom_score_adj; echo 0 >/proc/self/oom_score_adj
		for i in {1..40}; do dd if=/dev/zero bs=2M count=1 status=none | sleep 1000 & done; wait`))
	if exit.Code != 137 || !exit.OutOfMemory ||
		!strings.Contains(strings.Join(box.Downgrades().Texts(), " "), "ended the whole container") {
		t.Errorf("got %+v and %q", exit, box.Downgrades())
	}
	box.Want(`cat result; ls /marker 2>/dev/null; true`, "kept")
	must(t, box.Halt(t.Context()))
	if _, err := os.Stat(dir + "/result"); err != nil {
		t.Error(err)
	}
}

func (c onNode) queuesForGPUs(t *testing.T) {
	spec := sandbox.Spec{Devices: sandbox.Devices{Order: &sandbox.Order{GPUs: 1}}}
	first := sandboxtest.Start(t, c, spec)
	first.Want(`echo ${NVIDIA_VISIBLE_DEVICES-unset}`, "unset")
	c.with(Config{Wait: 10 * time.Second}).refuses(t, spec, "Insufficient nvidia.com/gpu")
	must(t, first.Close())
	sandboxtest.Start(t, c, spec)

}

func (c onNode) mountsVolumes(t *testing.T) {
	shared := c.node.Dir + "/shared"
	c.node.Must(t, `mkdir -p `+shared+`/data `+shared+`/other; echo before >`+shared+`/data/file; kubectl apply -n reprise -f - <<END
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: data},
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadOnlyMany], hostPath: {path: `+shared+`}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {resources: {requests: {storage: 1Gi}}, accessModes: [ReadOnlyMany], volumeName: data}}
END`)
	box := sandboxtest.Start(t, c.with(Config{Volumes: map[string]string{"data": shared}}),
		sandbox.Spec{Mounts: []sandbox.Mount{{Source: shared + "/data", Target: "/data", ReadOnly: true}}})
	must(t, os.WriteFile(shared+"/data/file", []byte("not a copy"), 0o644))
	box.Want(`cat /data/*`, "not a copy")
	box.Refuses(`touch /data/new`)
}

func (c onNode) endsAtItsDeadline(t *testing.T) {
	box := sandboxtest.Start(t, c, sandbox.Spec{})
	c.node.Must(t, `kubectl patch -n reprise pod `+nameOf(box.Sandbox)+` -p '{"spec": {"activeDeadlineSeconds": 1}}'`)
	if exit, err := box.Exec(t.Context(), sandbox.Shell("sleep 1000")); !errors.Is(err, sandbox.ErrLost) {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func (c onNode) saysWhyItCannotStart(t *testing.T) {
	c.refuses(t, sandbox.Spec{Image: "localhost/pause:1"}, "has no bash")
	c.refuses(t, sandbox.Spec{Image: "localhost/absent:1"}, "the image localhost/absent:1")
	c.with(Config{Nodes: map[string]string{"pool": "absent"}, Wait: 10 * time.Second}).refuses(t, sandbox.Spec{}, "node affinity/selector")
}

func (c onNode) brokenStreams(t *testing.T) {
	box := sandboxtest.Start(t, c, sandbox.Spec{})
	c.node.DropConnections()
	box.Want(`echo between commands`, "between commands")
	must(t, box.Halt(t.Context()))
	output, writer := io.Pipe()
	go func() {
		_, _ = output.Read(make([]byte, 100))
		c.node.DropConnections()
	}()
	if exit, err := box.Exec(t.Context(), sandbox.Command{
		Args:   []string{"bash", "-c", "echo; sleep 1000"},
		Stdout: writer,
	}); !errors.Is(err, sandbox.ErrLost) {
		t.Errorf("got %+v, %v", exit, err)
	}
}

// The conformance suite's orphan has ended by itself before it is swept.
func (c onNode) sweepsARunningOrphan(t *testing.T) {
	orphan, err := c.Start(t.Context(), sandbox.Spec{})
	must(t, err)
	must(t, c.Orphan(orphan))
	sandboxtest.Start(t, c.Successor(), sandbox.Spec{})
	if _, err := orphan.(*box).readPod(t.Context()); err == nil || !strings.Contains(err.Error(), "was deleted") {
		t.Errorf("the orphan: %v", err)
	}
}

func (c onNode) refusesAnUnfitNamespace(t *testing.T) {
	c.with(Config{Namespace: "default"}).refuses(t, sandbox.Spec{}, "you may not create pods, get pods")
	c.node.Must(t, `kubectl label --overwrite namespace reprise pod-security.kubernetes.io/enforce=baseline`)
	c.with(Config{}).refuses(t, sandbox.Spec{}, "none runs without that")
}

// A keeper that is replaced for every question works, but slowly, and not every time.
func (c onNode) keepsItsKeeper(t *testing.T) {
	main := sandboxtest.Start(t, c, sandbox.Spec{}).Sandbox.(*box).main.Load()
	first, err := main.Ask("printf $$")
	time.Sleep(time.Second)
	if second, again := main.Ask("printf $$"); cmp.Or(err, again) != nil || first != second {
		t.Errorf("the keeper was %s, and then %s (%v, %v)", first, second, err, again)
	}
}
