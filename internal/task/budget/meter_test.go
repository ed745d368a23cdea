package budget

import (
	"context"
	"maps"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitingIsFreeButHeldGPUsAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMeter(Limits{Seconds: 3600}, NewMeter(Limits{}, nil))
		ctx, stop := m.Watch(t.Context())
		defer stop()
		release, resume := m.Hold(2*0.5), m.Pause()
		time.Sleep(2 * time.Hour)
		resume()
		release()
		resumed := time.Now()
		<-ctx.Done()
		if s := m.Spent(); time.Since(resumed) != time.Hour || s.WaitedSeconds != 7200 || s.H100Hours != 2 {
			t.Errorf("ended after %v with %+v", time.Since(resumed), s)
		}
		if got := context.Cause(ctx).Error(); got != "the time budget is used up" {
			t.Error(got)
		}
	})
}

func TestAJobsCapStopsItsAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := NewMeter(Limits{H100Hours: 3}, nil)
		a := NewMeter(Limits{}, job)
		b := NewMeter(Limits{}, job)
		started := time.Now()
		ctx, stop := a.Watch(t.Context())
		defer stop()
		defer a.Hold(1)()
		defer b.Hold(2)()
		<-ctx.Done()
		if got := context.Cause(ctx).Error(); time.Since(started) != time.Hour || got != "the job's GPU cap is reached" {
			t.Errorf("after %v: %s", time.Since(started), got)
		}
	})
}

func TestUnreportedUsageIsChargedAndUnknown(t *testing.T) {
	m := NewMeter(Limits{Tokens: 100}, NewMeter(Limits{}, nil))
	m.Charge(Call{InputTokens: 10, USD: new(1.0)})
	m.Charge(Call{InputTokens: 90, Estimated: true})
	if s := m.Spent(); s.InputTokens != nil || s.USD != nil || m.Err() == nil {
		t.Errorf("got %+v, %v", s, m.Err())
	}
}

func TestSetTimeLimitMovesAWatchersDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		from, to float64
		want     time.Duration
	}{
		"set":                 {0, 100, 100 * time.Second},
		"raised":              {60, 100, 100 * time.Second},
		"lowered":             {60, 20, 20 * time.Second},
		"below what is spent": {60, 5, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := NewMeter(Limits{Seconds: c.from, Tokens: 7}, NewMeter(Limits{}, nil))
			ctx, stop := m.Watch(t.Context())
			defer stop()
			started := time.Now()
			time.Sleep(10 * time.Second)
			m.SetTimeLimit(c.to)
			<-ctx.Done()
			if took := time.Since(started); took != c.want || m.Limits() != (Limits{Seconds: c.to, Tokens: 7}) {
				t.Errorf("%s: ended after %v, with the limits %+v", name, took, m.Limits())
			}
		})
	}
}

func TestANewTimeLimitLetsTheNextStepRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMeter(Limits{Seconds: 60}, NewMeter(Limits{}, nil))
		time.Sleep(time.Minute)
		if m.Err() == nil {
			t.Fatal("the first limit was not reached")
		}
		m.SetTimeLimit(m.Spent().Seconds + 30)
		if err := m.Err(); err != nil || m.Left().Seconds != 30 {
			t.Errorf("%+v is left: %v", m.Left(), err)
		}
		m.SetTimeLimit(0)
		time.Sleep(time.Hour)
		if err := m.Err(); err != nil {
			t.Errorf("with no limit: %v", err)
		}
	})
}

func TestSharesUsed(t *testing.T) {
	got := Limits{Seconds: 100, Tokens: 10}.SharesUsed(Spent{Seconds: 25, ChargedTokens: 15, ChargedUSD: 3})
	if want := (map[Resource]float64{Time: 0.25, Tokens: 1.5}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
