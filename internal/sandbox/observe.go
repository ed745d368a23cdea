package sandbox

import "time"

// An Observer is a Sandbox that honours Command.Observe. The calls come one at
// a time and before Exec returns, and the same access may be reported more than once.
type Observer interface {
	// Observes reports whether it can on this machine.
	Observes() bool
}

// An Access is a program that was run, as a script's interpreter too, or a
// regular file in a read-only Mount that was opened.
type Access struct {
	Program bool
	// Path is as the sandbox sees it, with its links resolved.
	Path string
	// Changed is when a program's file was last written, linked or renamed. No command can set it back.
	Changed time.Time
}
