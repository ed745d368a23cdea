package budget

import (
	"context"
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
