package machine

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"
)

// A Sweep ends the processes that were started since a census.
type Sweep struct {
	Before Census
	// KeepServers spares those that listen on a socket.
	KeepServers bool
	// KeepServices kills the processes one by one. Set it if earlier commands may have left services running, which Halt would end too.
	KeepServices bool
}

// Sweep kills the processes that were started since s.Before, and returns the names of the servers that it spared.
// It halts the whole machine instead if nothing is to be spared, if no census can be taken, or if they will not die.
func (m *Machine) Sweep(ctx context.Context, s Sweep) (spared []string, err error) {
	const rounds = 10
	for round := 0; round < rounds && (s.KeepServers || s.KeepServices); round++ {
		now, err := m.Census(ctx)
		if _, failed := errors.AsType[*ExitError](err); failed {
			break
		}
		if err != nil {
			return nil, err
		}
		started := now.since(s.Before)
		var kept []int
		if s.KeepServers {
			kept = now.servers(started, s.Before)
		}
		if len(kept) == 0 && !s.KeepServices || len(now.processes) == 0 {
			break
		}
		var names, victims []string
		for _, pid := range started {
			if slices.Contains(kept, pid) {
				names = append(names, now.processes[pid].name)
			} else {
				victims = append(victims, strconv.Itoa(pid))
			}
		}
		if len(victims) == 0 {
			return union(names, nil), nil
		}
		if _, err := m.Exec(ctx, Script(`kill -9 "$@"`, victims...)); err != nil {
			return nil, err
		}
		// What ran the command above must be gone too, or the next census would count it.
		time.Sleep(time.Duration(round+1) * 50 * time.Millisecond)
	}
	return nil, m.Halt(ctx)
}
