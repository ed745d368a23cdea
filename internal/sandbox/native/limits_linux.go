package native

import (
	"fmt"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/cgroup"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// confine says how commands are confined, standing in for the limits that group
// does not enforce and naming each such case.
func confine(limits sandbox.Limits, group *cgroup.Group, hostRoot bool) (c pid1.Confinement, downgrades downgrade.List, err error) {
	if c.Filter, err = filter(); err != nil {
		return c, nil, fmt.Errorf("assemble the system call filter: %w", err)
	}
	standIns, err := group.StandIns(limits, hostRoot)
	c.Rlimits, c.Cores = standIns.Rlimits, standIns.Cores
	return c, standIns.Downgrades, err
}
