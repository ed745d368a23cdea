package cgroup

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
)

var limits = sandbox.Limits{CPUs: 1.5, MemoryMB: 64, Processes: 10}

// A tree is a folder that stands in for a v2 hierarchy with one group, /scope.
type tree struct {
	scope string
}

func newTree(t *testing.T, offered, members string) tree {
	tr := tree{filepath.Join(t.TempDir(), "scope")}
	if err := os.Mkdir(tr.scope, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"cgroup.controllers": offered, "cgroup.procs": members, "cgroup.type": "domain"} {
		if err := tr.write(filepath.Join(tr.scope, name), content); err != nil {
			t.Fatal(err)
		}
	}
	return tr
}

// write keeps the kernel's rules: a process is in one group, and a group with
// processes cannot hand controllers down. The kernel has no swap accounting.
func (tr tree) write(path, value string) error {
	switch {
	case filepath.Base(path) == "cgroup.subtree_control" && len(words(tr.scope, "cgroup.procs")) > 0:
		return unix.EBUSY
	case filepath.Base(path) == "memory.swap.max":
		return unix.ENOENT
	case path == filepath.Join(tr.scope, hostLeaf, "cgroup.procs"):
		if err := os.Truncate(filepath.Join(tr.scope, "cgroup.procs"), 0); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(value), 0o644)
}

func (tr tree) find(own string) Delegation {
	return find("0::"+own+"\n", []pid1.MountInfo{{Root: "/", Point: filepath.Dir(tr.scope), Type: "cgroup2"}}, tr.write)
}

func TestV2(t *testing.T) {
	self := strconv.Itoa(os.Getpid())
	tr := newTree(t, "cpuset cpu io memory pids", self+"\n")
	g := tr.find("/scope").Make(limits)
	if got := words(filepath.Join(tr.scope, hostLeaf), "cgroup.procs"); !slices.Equal(got, []string{self}) {
		t.Errorf("the leaf holds %v, want this process", got)
	}
	dir := g.enforced[Memory]
	if !g.V2 || len(g.dirs) != 1 || len(g.enforced) != 3 || filepath.Dir(dir) != tr.scope {
		t.Fatalf("got %+v, want one group beside the leaf", g)
	}
	for file, want := range map[string][]string{"memory.max": {"67108864"}, "pids.max": {"10"}, "cpu.max": {"150000", "100000"}} {
		if got := words(dir, file); !slices.Equal(got, want) {
			t.Errorf("%s holds %v, want %v", file, got, want)
		}
	}
	if err := tr.write(filepath.Join(dir, "memory.events"),
		"max 9\noom 3\noom_kill 2\noom_group_kill 0\n"); err != nil || g.MemoryKills() != 2 {
		t.Errorf("got %d kills (%v), want 2", g.MemoryKills(), err)
	}
	if child := tr.find("/scope/" + hostLeaf); child.parents[Memory] != tr.scope {
		t.Errorf("a process that starts in the leaf gets %v", child.parents)
	}
}

func TestV2WithSomeControllers(t *testing.T) {
	g := newTree(t, "memory pids", strconv.Itoa(os.Getpid())).find("/scope").Make(limits)
	if !g.Enforces(Memory) || !g.Enforces(Processes) || g.Enforces(CPU) {
		t.Errorf("enforces %v", g.enforced)
	}
}

func TestV2SharedWithOtherProcesses(t *testing.T) {
	tr := newTree(t, "cpu memory pids", "1\n"+strconv.Itoa(os.Getpid())+"\n")
	if g := tr.find("/scope").Make(limits); len(g.enforced) > 0 || len(words(tr.scope, "cgroup.procs")) != 2 {
		t.Errorf("enforces %v, and the group holds %v", g.enforced, words(tr.scope, "cgroup.procs"))
	}
}

func TestV1MountsAsAContainerSeesThem(t *testing.T) {
	cpu, memory := t.TempDir(), t.TempDir()
	d := find("5:pids:/elsewhere\n4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n1:cpuset:/\n0::/\n", []pid1.MountInfo{
		{Root: "/docker/a", Point: cpu, Type: "cgroup", Options: []string{"rw", "cpu", "cpuacct"}},
		{Root: "/docker/a", Point: memory, Type: "cgroup", Options: []string{"rw", "memory"}},
		{Root: "/docker/a", Point: t.TempDir(), Type: "cgroup", Options: []string{"rw", "pids"}},
		{Root: "/", Point: t.TempDir(), Type: "cgroup", Options: []string{"rw", "cpuset"}},
		{Root: "/", Point: t.TempDir(), Type: "cgroup2"},
	}, writeFile)
	if want := map[Controller]string{CPU: cpu, Memory: memory}; d.v2 || !maps.Equal(d.parents, want) {
		t.Errorf("got %v, want %v", d.parents, want)
	}
	// These folders have no control files, so no limit can be set.
	if g := d.Make(limits); len(g.enforced) > 0 || g.Remove() != nil {
		t.Errorf("enforces %v", g.enforced)
	}
}
