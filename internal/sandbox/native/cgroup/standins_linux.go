package cgroup

import (
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// maxOpenFiles keeps programs that close every possible descriptor from taking minutes over it.
const maxOpenFiles = 1 << 16

// StandIns are the per-process limits that replace those which a group cannot enforce.
type StandIns struct {
	Rlimits map[int]uint64
	// Cores, if any, are those to run on.
	Cores []int
	// Downgrades names each limit that the group does not enforce.
	Downgrades downgrade.List
}

// StandIns makes up for the limits that the group does not enforce, and takes cores until it is removed.
// hostRoot says that commands are the host's root.
func (g *Group) StandIns(limits sandbox.Limits, hostRoot bool) (s StandIns, err error) {
	s.Rlimits = map[int]uint64{unix.RLIMIT_CORE: 0, unix.RLIMIT_NOFILE: maxOpenFiles}
	kinds := map[Controller]downgrade.Kind{Memory: downgrade.MemoryLimit, Processes: downgrade.ProcessLimit, CPU: downgrade.CPULimit}
	weaken := func(controller Controller, format string, args ...any) {
		what := fmt.Sprintf(format, args...)
		s.Downgrades.Add(downgrade.New(kinds[controller], "%s, because no %s cgroup is delegated to reprise.", what, controller))
	}
	if limits.MemoryMB > 0 && !g.Enforces(Memory) {
		// Not RLIMIT_AS: CUDA, Go and Node reserve far more addresses than they use.
		s.Rlimits[unix.RLIMIT_DATA] = uint64(limits.MemoryMB) << 20
		weaken(Memory, "The memory limit of %d MB holds for each process and not for their sum", limits.MemoryMB)
	}
	if !g.Enforces(Processes) {
		s.Rlimits[unix.RLIMIT_NPROC] = uint64(limits.Processes)
		if hostRoot {
			weaken(Processes, "The limit of %d processes is not enforced", limits.Processes)
		} else if limits.Processes != sandbox.DefaultProcesses {
			weaken(Processes, "The limit of %d processes is an rlimit that also counts the sandbox's own threads", limits.Processes)
		}
	}
	if limits.CPUs > 0 { // under a quota too, since programs start a thread for each core that they see
		allowed, err := allowedCores()
		if err != nil {
			return s, err
		}
		g.cores = cores.take(allowed, int(math.Ceil(limits.CPUs)))
		s.Cores = g.cores
	}
	if limits.CPUs > 0 && !g.Enforces(CPU) {
		weaken(CPU, "The CPU limit of %g is only an affinity to %d of the cores, which a program can undo", limits.CPUs, len(s.Cores))
	}
	for resource, limit := range s.Rlimits {
		var own unix.Rlimit
		if err := unix.Getrlimit(resource, &own); err != nil {
			return s, err
		}
		if resource == unix.RLIMIT_NPROC {
			own.Max = own.Cur / 2 // the user's allowance is also ours: leave some for reprise itself
		}
		s.Rlimits[resource] = min(limit, own.Max)
	}
	return s, nil
}
