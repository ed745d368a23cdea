package cgroup

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"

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

// StandIns makes up for the limits that the group does not enforce. hostRoot says that commands are the host's root.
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
	if limits.CPUs > 0 && !g.Enforces(CPU) {
		if s.Cores, err = chooseCores(int(math.Ceil(limits.CPUs))); err != nil {
			return s, err
		}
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

// Sandboxes take cores in turn, from a random start so that two runs of reprise do not collide.
var (
	firstCore  = rand.Uint32()
	coresTaken atomic.Uint32
)

// chooseCores picks up to count of the cores that this process may use.
func chooseCores(count int) ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("list the processors: %w", err)
	}
	var allowed []int
	for core := 0; len(allowed) < set.Count(); core++ {
		if set.IsSet(core) {
			allowed = append(allowed, core)
		}
	}
	cores := make([]int, min(count, len(allowed)))
	end := firstCore + coresTaken.Add(uint32(len(cores)))
	for i := range cores {
		cores[i] = allowed[(int(end%uint32(len(allowed)))+i)%len(allowed)]
	}
	return cores, nil
}
