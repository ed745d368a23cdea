package native

import (
	"fmt"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/cgroup"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// confine returns the system call filter and the per-process limits for commands,
// and a downgrade for each limit that group does not enforce.
func confine(limits sandbox.Limits, group *cgroup.Group, hostRoot bool) (c pid1.Confinement, downgrades downgrade.List, err error) {
	if c.Filter, err = filter(); err != nil {
		return c, nil, fmt.Errorf("assemble the system call filter: %w", err)
	}
	standIns, err := group.StandIns(limits, hostRoot)
	c.Rlimits = standIns.Rlimits
	c.Cores = standIns.Cores
	return c, standIns.Downgrades, err
}
