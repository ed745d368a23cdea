package gpu

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise-eval/reprise/internal/task/budget"
)

func discovered(t *testing.T) *Local {
	t.Helper()
	gpus, err := Discover(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return NewLocal(gpus)
}

// onFakeClock runs a test, on a clock of its own, with a pool of the named GPUs.
func onFakeClock(t *testing.T, names []string, test func(*testing.T, *Local)) {
	standIn(t, names...)
	gpus := discovered(t).gpus
	synctest.Test(t, func(t *testing.T) { test(t, NewLocal(gpus)) })
}

// ask starts to acquire, and returns once the request is served or queued.
func ask(t *testing.T, pool *Local, request Request, meter *budget.Meter) <-chan *Lease {
	served := make(chan *Lease, 1)
	go func() {
		if lease, err := pool.Acquire(t.Context(), request, meter); err == nil {
			lease.charge()
			served <- lease
		}
	}()
	synctest.Wait()
	return served
}

func TestCheck(t *testing.T) {
	dir := standIn(t, h100, a100)
	pool := discovered(t)
	for _, request := range []Request{{}, {GPUs: 2}, {GPUs: 1, Types: []string{"T4", "a100-80gb"}}} {
		if err := pool.Check(request); err != nil {
			t.Errorf("%+v: %v", request, err)
		}
	}
	wantError(t, pool.Check(Request{GPUs: 3}), "needs 3 GPUs", "has 2 GPUs", h100)
	wantError(t, pool.Check(Request{GPUs: 1, Types: []string{"A10"}}), `1 GPU of type ["A10"]`)
	wantError(t, pool.Check(Request{GPUs: -1}), "-1 GPUs")
	_, err := NewLocal(nil).Acquire(t.Context(), Request{GPUs: 1}, nil)
	wantError(t, err, "has none")
	lease, err := NewLocal(nil).Acquire(t.Context(), Request{}, nil)
	if err != nil || len(lease.Devices.Nodes) > 0 {
		t.Fatalf("asking for no GPU: got %+v, %v", lease, err)
	}
	lease.Release()
	if err := os.Remove(filepath.Join(dir, "nvidia-uvm")); err != nil {
		t.Fatal(err)
	}
	wantError(t, pool.Check(Request{GPUs: 1}), "nvidia-modprobe")
}

func TestThirdRunWaitsUncharged(t *testing.T) {
	onFakeClock(t, []string{h100, a100}, func(t *testing.T, pool *Local) {
		one := Request{GPUs: 1}
		first, second := <-ask(t, pool, one, nil), <-ask(t, pool, one, nil)
		defer first.Release()
		if first.GPUs[0] == second.GPUs[0] {
			t.Fatal("two holders share a device")
		}
		meter := budget.NewMeter(budget.Limits{}, nil)
		waiting := ask(t, pool, one, meter)
		time.Sleep(time.Minute)
		if len(waiting) > 0 {
			t.Fatal("the third run did not wait")
		}
		second.Release()
		third := <-waiting
		second.Release() // must not free what the third now holds
		if len(ask(t, pool, one, nil)) > 0 {
			t.Error("a second release freed the device")
		}
		time.Sleep(30 * time.Second)
		third.Release()
		time.Sleep(10 * time.Second)
		if got := meter.Spent(); got.Seconds != 40 || got.WaitedSeconds != 60 || math.Abs(got.H100Hours-0.32/120) > 1e-12 {
			t.Errorf("spent %+v, want 40 s, 60 s of waiting and half a minute of an A100", got)
		}
	})
}

func TestChargeIsTheSumOfMultipliers(t *testing.T) {
	onFakeClock(t, []string{h100, a100}, func(t *testing.T, pool *Local) {
		meter := budget.NewMeter(budget.Limits{}, nil)
		lease := <-ask(t, pool, Request{GPUs: 2}, meter)
		defer lease.Release()
		time.Sleep(2 * time.Hour)
		if got := meter.Spent().H100Hours; math.Abs(got-2.64) > 1e-9 {
			t.Errorf("charged %v, want 2.64", got)
		}
	})
}

func TestFirstComeFirstServed(t *testing.T) {
	onFakeClock(t, []string{h100, h100, a100}, func(t *testing.T, pool *Local) {
		hopper := []string{"H100"}
		holder := <-ask(t, pool, Request{GPUs: 1, Types: hopper}, nil)
		large := ask(t, pool, Request{GPUs: 2, Types: hopper}, nil)
		small := ask(t, pool, Request{GPUs: 1, Types: hopper}, nil)
		if len(large)+len(small) > 0 {
			t.Fatal("a small request overtook a large one")
		}
		other := ask(t, pool, Request{GPUs: 1}, nil)
		if len(other) == 0 {
			t.Fatal("a device that no earlier request can use stood idle")
		}
		(<-other).Release()
		holder.Release()
		synctest.Wait()
		if len(large) == 0 || len(small) > 0 {
			t.Fatal("the earlier request was not served first")
		}
		(<-large).Release()
		(<-small).Release()
	})
}

func TestCancelledWaiterLeavesTheQueue(t *testing.T) {
	onFakeClock(t, []string{h100, h100}, func(t *testing.T, pool *Local) {
		defer (<-ask(t, pool, Request{GPUs: 1}, nil)).Release()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		meter := budget.NewMeter(budget.Limits{}, nil)
		if _, err := pool.Acquire(ctx, Request{GPUs: 2}, meter); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		(<-ask(t, pool, Request{GPUs: 1}, nil)).Release()
		time.Sleep(time.Second)
		if got := meter.Spent(); got.Seconds != 1 || got.H100Hours != 0 {
			t.Errorf("spent %+v, want the clock running again and no GPU time", got)
		}
	})
}

// Two pools share nothing but the lock files, as two processes do.
func TestPoolsExcludeEachOther(t *testing.T) {
	onFakeClock(t, []string{h100, h100}, func(t *testing.T, pool *Local) {
		holder := <-ask(t, pool, Request{GPUs: 1}, nil)
		both := ask(t, NewLocal(pool.gpus), Request{GPUs: 2}, nil)
		time.Sleep(time.Second + pollInterval/2)
		if len(both) > 0 {
			t.Fatal("another pool took a device that is held")
		}
		spare := ask(t, pool, Request{GPUs: 1}, nil)
		if len(spare) == 0 {
			t.Fatal("a waiter kept half of what it needs")
		}
		(<-spare).Release()
		holder.Release()
		(<-both).Release()
	})
}
