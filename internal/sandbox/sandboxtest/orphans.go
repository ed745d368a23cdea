package sandboxtest

import (
	"testing"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// A Sweeper is a backend whose leftovers a test can see. Wrap a backend in one to be held to the tests that need it.
type Sweeper interface {
	sandbox.Backend
	// Orphan does to a sandbox what the death of this process would: it drops every stream and lock, and removes nothing.
	Orphan(sandbox.Sandbox) error
	// Successor returns the backend as another process would make it.
	Successor() sandbox.Backend
	// Holdings names every sandbox of which anything exists, and those in which anything still runs.
	Holdings() (existing, running []string, err error)
}

// awaitHoldings waits until so many sandboxes exist and run.
func awaitHoldings(t *testing.T, backend Sweeper, after string, wantExisting, wantRunning int) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		existing, running, err := backend.Holdings()
		check(t, err)
		if len(existing) == wantExisting && len(running) == wantRunning {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s, %v exist and %v run; want %d and %d", after, existing, running, wantExisting, wantRunning)
		}
	}
}

// orphans comes after nothingLeftBehind, and so also finds what its failed and cancelled starts left.
func (s suite) orphans(t *testing.T) {
	backend, ok := s.backend.(Sweeper)
	if !ok {
		t.Skip("the backend is not a sandboxtest.Sweeper")
	}
	awaitHoldings(t, backend, "failed and cancelled starts", 0, 0)
	neighbour := s.start(t, sandbox.Spec{})
	neighbour.Want(`sleep 7000 & `+awaitSleepers("7000", "1"), "")
	orphan, err := backend.Successor().Start(t.Context(), sandbox.Spec{})
	check(t, err)
	Box{orphan, t}.Want(`setsid sleep 7000 & `+awaitSleepers("7000", "1"), "")
	awaitHoldings(t, backend, "two starts", 2, 2)
	check(t, backend.Orphan(orphan))
	awaitHoldings(t, backend, "the death of one's owner", 2, 1)
	Start(t, backend.Successor(), sandbox.Spec{})
	awaitHoldings(t, backend, "the next start", 2, 2)
	neighbour.Want(sleepers("7000"), "1")
}
