package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
)

// A Controller enforces one kind of limit.
type Controller string

// The controllers in use.
const (
	Memory    Controller = "memory"
	Processes Controller = "pids"
	CPU       Controller = "cpu"
)

var controllers = []Controller{Memory, Processes, CPU}

// hostLeaf is the v2 group that this process moves into: a group that has
// processes of its own cannot hand controllers to its children.
const hostLeaf = "reprise-host"

// Delegation is where this process may make groups. The zero value is nowhere.
type Delegation struct {
	parents map[Controller]string
	v2      bool
	write   func(path, value string) error
}

// Find looks for delegated controllers. Under v2 it may move this process into
// a group below its own, so call it before starting any other.
func Find() Delegation {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	mounts, _ := pid1.Mounted()
	return find(string(membership), mounts, writeFile)
}

// find locates this process's own groups, given the text of /proc/self/cgroup and the mounts.
func find(membership string, mounts []pid1.MountInfo, write func(path, value string) error) Delegation {
	d := Delegation{parents: map[Controller]string{}, write: write}
	var unified string
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 {
			continue
		}
		for _, m := range mounts {
			below, err := filepath.Rel(m.Root, fields[2])
			if err != nil || !filepath.IsLocal(below) || strings.HasPrefix(fields[2], "/..") {
				continue
			}
			own := filepath.Join(m.Point, below)
			if m.Type == "cgroup2" && fields[1] == "" {
				unified = own
			}
			for _, c := range controllers {
				if m.Type == "cgroup" && slices.Contains(m.Options, string(c)) &&
					slices.Contains(strings.Split(fields[1], ","), string(c)) && unix.Access(own, unix.W_OK) == nil {
					d.parents[c] = own
				}
			}
		}
	}
	if len(d.parents) == 0 && unified != "" {
		d.v2 = true
		d.enable(unified)
	}
	return d
}

// enable hands the controllers of a v2 group to its children, if it may.
func (d Delegation) enable(own string) {
	if filepath.Base(own) == hostLeaf {
		own = filepath.Dir(own)
	}
	offered := words(own, "cgroup.controllers")
	if unix.Access(own, unix.W_OK) != nil || unix.Access(filepath.Join(own, "cgroup.procs"), unix.W_OK) != nil {
		return
	}
	self := strconv.Itoa(os.Getpid())
	// Only the root group, which has no cgroup.type, may both hold processes and hand on controllers.
	if members := words(own, "cgroup.procs"); len(members) > 0 && len(words(own, "cgroup.type")) > 0 {
		if !slices.Equal(members, []string{self}) {
			return // the other processes are not ours to move
		}
		leaf := filepath.Join(own, hostLeaf)
		if os.MkdirAll(leaf, 0o755) != nil || d.write(filepath.Join(leaf, "cgroup.procs"), self) != nil {
			return
		}
	}
	for _, c := range controllers {
		if slices.Contains(offered, string(c)) && d.write(filepath.Join(own, "cgroup.subtree_control"), "+"+string(c)) == nil {
			d.parents[c] = own
		}
	}
}

// words returns the fields of one of a group's files, or none if it cannot be read.
func words(dir, name string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.Fields(string(text))
}

func writeFile(path, value string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	_, err = f.WriteString(value)
	return err
}
