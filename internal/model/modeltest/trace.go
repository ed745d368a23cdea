package modeltest

import (
	"sync"

	"github.com/reprise-eval/reprise/internal/record/trace"
)

// A Trace is a trace.Recorder that keeps events in memory.
type Trace struct {
	mu     sync.Mutex
	events []trace.Payload
}

// Record implements trace.Recorder.
func (t *Trace) Record(p trace.Payload) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events, p)
}

// Recorded returns the events of one type, in order.
func Recorded[P trace.Payload](t *Trace) (found []P) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.events {
		if p, ok := e.(P); ok {
			found = append(found, p)
		}
	}
	return found
}
