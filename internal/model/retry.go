package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	longestBackoff = time.Minute
	// briefRetries is all that a server gets if it is silent, or has never been reached.
	briefRetries = 2
)

// retries is the policy, and the gate that all of an endpoint's callers share.
type retries struct {
	limit          int
	delay, maxWait time.Duration

	answered atomic.Bool
	mu       sync.Mutex
	opens    time.Time
}

func (r *retries) shut(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if until := time.Now().Add(d); until.After(r.opens) {
		r.opens = until
	}
}

func (r *retries) shutFor() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Until(r.opens)
}

func (r *retries) backoff(failures int) time.Duration {
	d := min(min(r.delay, longestBackoff)<<min(failures, 20), longestBackoff)
	return d + rand.N(d/4+1)
}

// Retry makes a call until it succeeds, fails for good or has been tried enough.
// An *Error that is wrapped is final. The context's Ledger gets the waits, and
// each broken attempt that is replaced, since vendors bill those too; the
// attempt that is returned is the caller's to book.
func (e *Endpoint) Retry(ctx context.Context, estimatedInput int, call func() (Reply, error)) (Reply, error) {
	reply := Reply{Usage: &Usage{}}
	bookBroken := func() {}
	err := e.retry(ctx, func() (err error) {
		bookBroken()
		bookBroken = func() {}
		started := time.Now()
		if reply, err = call(); err == nil {
			return nil
		}
		switch failure, ok := errors.AsType[*Error](err); {
		case !ok && ctx.Err() != nil:
			return ctx.Err()
		case !ok:
			err = e.Errorf(Unavailable, "%v", err)
		case failure.Unprocessed():
			reply.Usage = &Usage{}
			return err
		}
		took := time.Since(started)
		bookBroken = func() { LedgerOf(ctx).Book(estimatedInput, reply, err, took) }
		return err
	})
	return reply, err
}

func (e *Endpoint) retry(ctx context.Context, try func() error) error {
	r := e.retries
	var failures, throttles int
	var waited time.Duration
	reason := e.Info.ID + " is throttled"
	for {
		// Once its patience is spent a call goes ahead, to succeed or fail on its own answer.
		for d := r.shutFor(); d > 0 && waited < r.maxWait; d = r.shutFor() {
			if err := wait(ctx, d, Throttled, reason); err != nil {
				return err
			}
			waited += d
		}
		err := try()
		if err == nil {
			r.answered.Store(true)
			return nil
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok || err != error(failure) || failure.Final {
			return err
		}
		reason = failure.Message
		switch failure.Kind {
		case Throttled:
			// The floor keeps a server that asks for a millisecond from being hammered.
			d := max(failure.RetryAfter, r.delay/5)
			if failure.RetryAfter == 0 {
				d = r.backoff(throttles)
			}
			throttles++
			if waited+d > r.maxWait {
				return giveUp(failure, "waiting %s more would pass max_wait_sec", d.Round(time.Millisecond))
			}
			r.shut(d)
			if err := wait(ctx, d, Throttled, reason); err != nil {
				return err
			}
			waited += d
		case Unavailable:
			brief := failure.Silent || failure.Unreachable && !r.answered.Load()
			if failures >= r.limit || brief && failures >= briefRetries {
				return giveUp(failure, "attempts made: %d", failures+1)
			}
			if err := wait(ctx, max(r.backoff(failures), min(failure.RetryAfter, longestBackoff)), Unavailable, reason); err != nil {
				return err
			}
			failures++
		default:
			return failure
		}
	}
}

func giveUp(failure *Error, format string, args ...any) *Error {
	final := *failure
	final.Message += " (" + fmt.Sprintf(format, args...) + ")"
	return &final
}

func wait(ctx context.Context, d time.Duration, cause ErrorKind, reason string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	defer LedgerOf(ctx).pause(d, cause, reason)()
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
