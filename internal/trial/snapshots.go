package trial

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// timedSnapshots stores the workspace at the task's interval, so that --at-hour can grade an earlier state.
type timedSnapshots struct {
	workspace *workspace
	// cancel is nil until start is called.
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	taken []result.Checkpoint
}

// start takes snapshots until stop is called. It does nothing if the task has no interval.
func (s *timedSnapshots) start(ctx context.Context) {
	t := s.workspace.try
	interval := budget.Duration(t.pass.task.CheckpointSeconds)
	if interval == 0 {
		return
	}
	ctx, s.cancel = context.WithCancel(ctx)
	tracker := t.pass.store.Track(s.workspace.dir)
	s.running.Go(func() {
		for {
			// Time is read from the attempt's meter, which a restart does not set back.
			untilNext := interval - budget.Duration(t.meter.Spent().Seconds)%interval
			select {
			case <-ctx.Done():
				return
			case <-time.After(untilNext):
				s.take(ctx, tracker, interval)
			}
		}
	})
}

// take adds a snapshot, unless this interval has one. One that fails is left out, and the attempt goes on.
func (s *timedSnapshots) take(ctx context.Context, tracker *evidence.Tracker, interval time.Duration) {
	t := s.workspace.try
	seconds := t.meter.Spent().Seconds
	previous := 0.0
	if earlier := s.list(); len(earlier) > 0 {
		previous = earlier[len(earlier)-1].Seconds
	}
	if budget.Duration(seconds)/interval == budget.Duration(previous)/interval { // The clock was paused meanwhile.
		return
	}
	if err := s.workspace.machine.Flush(ctx); err != nil {
		return
	}
	files, err := tracker.Freeze(ctx, evidence.Live, nil)
	if err != nil {
		return
	}
	snapshot, err := result.NewCheckpoint(ctx, t.pass.store, seconds, files)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken = append(s.taken, snapshot)
}

// stop ends the taking of snapshots. It may be called twice.
func (s *timedSnapshots) stop() {
	if s.cancel != nil {
		s.cancel()
		s.running.Wait()
	}
}

// list returns the snapshots so far.
func (s *timedSnapshots) list() []result.Checkpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.taken)
}
