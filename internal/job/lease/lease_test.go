package lease

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func join(t *testing.T, dir string) *Holder {
	t.Helper()
	h, err := Join(dir, false)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// die leaves what a killed process would.
func die(h *Holder) {
	close(h.left)
	h.beating.Wait()
	h.lock.Unlock()
}

// elsewhere makes a holder pass for one on another machine, last heard of so long ago.
func elsewhere(t *testing.T, h *Holder, silence time.Duration) {
	die(h)
	data, _ := json.Marshal(Process{Host: "far", Kernel: "far", ExpirySeconds: 120})
	then := time.Now().Add(-silence)
	if err := errors.Join(os.WriteFile(h.own(identityFile), data, 0o644), os.Chtimes(h.own(aliveFile), then, then)); err != nil {
		t.Fatal(err)
	}
	h.renewed = then
}

func takes(t *testing.T, h *Holder, name string) bool {
	t.Helper()
	taken, err := h.Take(name)
	if err != nil {
		t.Error(err)
	}
	return taken
}

func TestALeaseHasOneHolderThroughDeathsAndReleases(t *testing.T) {
	dir := t.TempDir()
	var holding, turns atomic.Int64
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			h := join(t, dir)
			for turns.Load() < 400 {
				if !takes(t, h, "trial") {
					continue
				}
				if holding.Add(1) != 1 {
					t.Error("two hold the lease")
				}
				time.Sleep(50 * time.Microsecond)
				holding.Add(-1)
				if turns.Add(1)%3 == 0 {
					h.Release("trial")
				} else {
					die(h)
					h = join(t, dir)
				}
			}
			h.Leave()
		})
	}
	group.Wait()
	h := join(t, dir)
	takes(t, h, "trial")
	h.Release("trial")
	h.Leave()
	for _, name := range []string{leasesFolder, processesFolder} {
		if left, _ := os.ReadDir(h.path(name)); len(left) > 0 {
			t.Errorf("%s still holds %v", name, left)
		}
	}
}

func TestAnotherMachinesLeaseHoldsUntilItExpires(t *testing.T) {
	dir := t.TempDir()
	recent := join(t, dir)
	silent := join(t, dir)
	h := join(t, dir)
	defer h.Leave()
	takes(t, recent, "a")
	takes(t, silent, "b")
	elsewhere(t, recent, 100*time.Second)
	elsewhere(t, silent, 130*time.Second)
	if takes(t, h, "a") || !takes(t, h, "b") {
		t.Fatal("want only the expired lease")
	}
	// The silent one was only suspended, and wakes up.
	ctx, stop := silent.Watch(t.Context())
	defer stop()
	if err := silent.Check(); !errors.Is(err, ErrLost) {
		t.Errorf("it may still write: %v", err)
	}
	<-ctx.Done()
	silent.Release("b")
	if held := Holdings(dir, Running(dir)); held["b"].ID != h.id || held["a"].ID != recent.id || len(held) != 2 {
		t.Errorf("got %+v", held)
	}
}

func TestNobodyIsTakenForDeadJustAfterAnOutage(t *testing.T) {
	dir := t.TempDir()
	other, h := join(t, dir), join(t, dir)
	defer h.Leave()
	takes(t, other, "a")
	elsewhere(t, other, time.Hour)
	h.mu.Lock()
	h.renewed = time.Now().Add(-time.Hour)
	h.mu.Unlock()
	if takes(t, h, "a") {
		t.Error("the other had no time to renew")
	}
}

func TestWhoMayShareAJob(t *testing.T) {
	dir := t.TempDir()
	a, b := join(t, dir), join(t, dir)
	if _, err := Join(dir, true); err == nil {
		t.Error("one was alone among others")
	}
	if err := errors.Join(a.DeclareGrading("--votes 1"), b.DeclareGrading("--votes 1")); err != nil {
		t.Error(err)
	}
	if err := b.DeclareGrading("--votes 3"); err == nil || !strings.Contains(err.Error(), "--votes 1") {
		t.Errorf("two ways of grading: %v", err)
	}
	a.Leave()
	die(b)
	alone, err := Join(dir, true)
	if err != nil {
		t.Fatal(err)
	}
	defer alone.Leave()
	if _, err := Join(dir, false); err == nil || !strings.Contains(err.Error(), strconv.Itoa(os.Getpid())) {
		t.Errorf("joined one that must be alone: %v", err)
	}
}

func TestACancelledHolderKeepsItsLeasesUntilItLeaves(t *testing.T) {
	t.Setenv("REPRISE_LEASE_SECONDS", "1")
	dir := t.TempDir()
	h := join(t, dir)
	defer h.Leave()
	ctx, stop := h.Watch(t.Context())
	defer stop()
	if err := Cancel(dir, Running(dir)[0]); err != nil {
		t.Fatal(err)
	}
	<-ctx.Done()
	if !errors.Is(context.Cause(ctx), ErrCancelled) || h.Check() != nil {
		t.Errorf("got %v and %v", context.Cause(ctx), h.Check())
	}
}

func TestReportsAreReadOnceAndWhole(t *testing.T) {
	dir := t.TempDir()
	h, r := join(t, dir), NewReader(dir)
	defer h.Leave()
	var got []int64
	read := func() { r.Read(func(t Total) { got = append(got, t.Tokens) }) }
	_ = h.Report(Total{Name: "a", Tokens: 1})
	f, _ := os.OpenFile(h.own(spentFile), os.O_WRONLY|os.O_APPEND, 0)
	defer f.Close()
	_, _ = f.WriteString(`{"tokens":2`)
	read()
	_, _ = f.WriteString("0}\n")
	read()
	read()
	if len(got) != 2 || got[0] != 1 || got[1] != 20 {
		t.Errorf("got %v", got)
	}
}

func TestAHolderWhoseFolderWasRemovedDoesNotMakeItAgain(t *testing.T) {
	h := join(t, t.TempDir())
	die(h)
	if err := os.RemoveAll(h.own()); err != nil {
		t.Fatal(err)
	}
	if err := h.DeclareGrading("a judge"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if ids := h.ids(); len(ids) > 0 {
		t.Errorf("the folders of %v exist", ids)
	}
}

func TestWhatAKillInAReleaseLeavesIsClearedByTheNext(t *testing.T) {
	dir := t.TempDir()
	for range 3 {
		h := join(t, dir)
		takes(t, h, "trial")
		die(h)
	}
	h := join(t, dir)
	defer die(h)
	if err := os.Remove(h.path(leasesFolder, "trial")); err != nil {
		t.Fatal(err)
	}
	if !h.Names()["trial"] || !takes(t, h, "trial") {
		t.Fatal("the lease is not listed, or not free")
	}
	h.Release("trial")
	if left, _ := os.ReadDir(h.path(leasesFolder)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
