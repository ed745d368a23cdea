package cgroup

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// A corePool spreads sandboxes over the processors.
type corePool struct {
	// first is where the search begins. It is random, so that two runs of reprise seldom collide.
	first int

	mu sync.Mutex
	// users counts the sandboxes on each core.
	users map[int]int
}

var cores = &corePool{first: rand.IntN(1 << 20), users: map[int]int{}}

// take returns up to count of the allowed cores, those with the fewest sandboxes first. The caller releases them.
func (p *corePool) take(allowed []int, count int) []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	start := p.first % len(allowed)
	order := slices.Concat(allowed[start:], allowed[:start])
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p.users[a], p.users[b]) })
	taken := order[:min(count, len(order))]
	for _, core := range taken {
		p.users[core]++
	}
	return taken
}

func (p *corePool) release(taken []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, core := range taken {
		p.users[core]--
	}
}

// allowedCores lists the cores that this process may use.
func allowedCores() (allowed []int, err error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("list the processors: %w", err)
	}
	for core := 0; len(allowed) < set.Count(); core++ {
		if set.IsSet(core) {
			allowed = append(allowed, core)
		}
	}
	return allowed, nil
}
