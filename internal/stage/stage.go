// Package stage names the stages of a trial and their order. Each package below it implements one stage:
// it takes values and returns a value, and imports no other stage. Package trial joins them.
package stage

import "slices"

// A Name identifies a stage in traces, errors and the --until flag.
type Name string

// The stages that --until can name.
const (
	Attempt Name = "attempt"
	Freeze  Name = "freeze"
	Replay  Name = "replay"
	Probes  Name = "probes"
	Grade   Name = "grade"
	Audit   Name = "audit"
)

// These label events and errors, but have no place of their own in the order.
const (
	// Verify is a task's own verifier. It runs within the attempt if it shares the agent's sandbox,
	// and otherwise in place of the replay.
	Verify Name = "verify"
	// Rehearsal is a replay that the agent asked for. Its events must never be taken for those of the graded replay.
	Rehearsal Name = "rehearsal"
	// Restart marks the point in a trace at which an unfinished trial was taken up again.
	Restart Name = "restart"
)

// Order lists the stages in the order in which they run.
var Order = []Name{Attempt, Freeze, Replay, Probes, Grade, Audit}

// Names returns Order as text, for messages.
func Names() []string {
	var names []string
	for _, name := range Order {
		names = append(names, string(name))
	}
	return names
}

// Index returns the stage's position in Order, or -1 if it has none.
// The empty name, which is an --until that was not given, stands for the last stage.
func (n Name) Index() int {
	if n == "" {
		return len(Order) - 1
	}
	return slices.Index(Order, n)
}

// Includes reports whether a trial that stops after stage n runs the other stage.
func (n Name) Includes(other Name) bool { return other.Index() <= n.Index() }

// Earlier returns the one of two stages that comes first.
func Earlier(a, b Name) Name {
	if a.Index() < b.Index() {
		return a
	}
	return b
}
