package job

import (
	"context"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/job/lease"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// A Tally keeps a job's meter up with what all processes have spent on it, now and before.
// It is safe for concurrent use.
type Tally struct {
	meter  *budget.Meter
	holder *lease.Holder
	// reports is nil if there is no need to know what the others spend.
	reports *lease.Reader

	mu sync.Mutex
	// known is what the meter has for each trial.
	known map[string]lease.Total
}

// NewTally starts a meter from the job's summaries. It reads nothing if the meter has no cap on spending.
func NewTally(j *record.Job, meter *budget.Meter) (*Tally, error) {
	t := &Tally{meter: meter, holder: j.Holder, known: map[string]lease.Total{}}
	if caps := meter.Limits(); caps.Tokens == 0 && caps.USD == 0 && caps.H100Hours == 0 {
		return t, nil
	}
	summaries, err := j.Summaries()
	t.start(j, summaries)
	return t, err
}

func (t *Tally) start(j *record.Job, summaries []result.Trial) {
	for _, s := range summaries {
		total := s.Spent.Plus(s.GradingSpent)
		if s.DiscardedSpent != nil {
			total = total.Plus(*s.DiscardedSpent)
		}
		t.carry(totalOf(s.ID, total))
	}
	t.reports = lease.NewReader(j.Path(record.RunFolder))
	t.reports.Read(t.carry)
}

// Spent is all that counts against a job's caps, with the trials that are running.
func Spent(j *record.Job, summaries []result.Trial) budget.Spent {
	t := &Tally{meter: budget.NewMeter(budget.Limits{}, nil), known: map[string]lease.Total{}}
	t.start(j, summaries)
	return t.meter.Spent()
}

func totalOf(id string, s budget.Spent) lease.Total {
	return lease.Total{Name: id, Tokens: s.ChargedTokens, USD: s.ChargedUSD, H100Hours: s.H100Hours}
}

// rise notes a trial's total, and returns how much that adds to what was known.
func (t *Tally) rise(total lease.Total) (more budget.Spent, rose bool) {
	was := t.known[total.Name]
	now := lease.Total{
		Name:      was.Name,
		Tokens:    max(was.Tokens, total.Tokens),
		USD:       max(was.USD, total.USD),
		H100Hours: max(was.H100Hours, total.H100Hours),
	}
	if now == was {
		return more, false
	}
	t.known[total.Name] = now
	return budget.Spent{
		ChargedTokens: now.Tokens - was.Tokens,
		ChargedUSD:    now.USD - was.USD,
		H100Hours:     now.H100Hours - was.H100Hours,
	}, true
}

func (t *Tally) carry(total lease.Total) {
	if more, rose := t.rise(total); rose {
		t.meter.Carry(more)
	}
}

func (t *Tally) gather() {
	if t.reports != nil {
		t.reports.Read(t.carry)
	}
}

// Found implements trial.Tally.
func (t *Tally) Found(id string, total budget.Spent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gather()
	if more, rose := t.rise(totalOf(id, total)); rose {
		t.meter.Carry(more)
		_ = t.holder.Report(totalOf(id, total))
	}
}

// Spent implements trial.Tally. The meter has this process's own spending already.
func (t *Tally) Spent(id string, total budget.Spent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, rose := t.rise(totalOf(id, total)); rose {
		_ = t.holder.Report(totalOf(id, total)) // a disk that fails stops the trial through its trace
	}
	t.gather()
}

const gatherInterval = 5 * time.Second

// Follow reads the other processes' reports until ctx ends, for the trials that make no calls.
func (t *Tally) Follow(ctx context.Context) {
	for ticks := time.Tick(gatherInterval); t.reports != nil; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			t.mu.Lock()
			t.gather()
			t.mu.Unlock()
		}
	}
}
