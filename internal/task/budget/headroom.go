package budget

import (
	"context"
	"sync"
)

// A claim is the most that one call in flight can cost.
type claim struct {
	meter  *Meter
	tokens int64
	usd    float64
}

// claims holds those on all of a job's meters under one lock, because a claim
// counts against a meter and its job at once.
type claims struct {
	sync.Mutex
	placed   map[*claim]struct{}
	released chan struct{}
}

// Reserve sets aside the most that a call can cost, so that calls made at once
// cannot pass a limit together. It waits while only other reservations are in the
// way, and returns an *Exhausted if the call cannot fit even alone. Call release
// once the call has been charged.
func (m *Meter) Reserve(ctx context.Context, tokens int64, usd float64) (release func(), err error) {
	c := &claim{m, tokens, usd}
	for {
		released, err := c.place()
		if err != nil {
			return nil, err
		}
		if released == nil {
			return sync.OnceFunc(c.release), nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// place returns a channel to wait on if the claim may fit later.
func (c *claim) place() (retry <-chan struct{}, err error) {
	inFlight := c.meter.inFlight
	inFlight.Lock()
	defer inFlight.Unlock()
	if err := c.meter.Err(); err != nil {
		return nil, err
	}
	for m := c.meter; m != nil; m = m.job {
		if r := m.lacks(c.tokens, c.usd); r != "" {
			return nil, &Exhausted{Resource: r, Job: m.job == nil}
		}
		tokens, usd := c.tokens, c.usd
		for other := range inFlight.placed {
			if other.meter.within(m) {
				tokens, usd = tokens+other.tokens, usd+other.usd
			}
		}
		if m.lacks(tokens, usd) != "" {
			retry = inFlight.released
		}
	}
	if retry == nil {
		inFlight.placed[c] = struct{}{}
	}
	return retry, nil
}

func (c *claim) release() {
	inFlight := c.meter.inFlight
	inFlight.Lock()
	defer inFlight.Unlock()
	delete(inFlight.placed, c)
	close(inFlight.released)
	inFlight.released = make(chan struct{})
}

func (m *Meter) within(outer *Meter) bool { return m == outer || m != nil && m.job.within(outer) }

// lacks names the resource of which less than that is left.
func (m *Meter) lacks(tokens int64, usd float64) Resource {
	switch s, l := m.Spent(), m.Limits(); {
	case l.Tokens > 0 && s.ChargedTokens+tokens > l.Tokens:
		return Tokens
	case l.USD > 0 && s.ChargedUSD+usd > l.USD:
		return Dollars
	}
	return ""
}
