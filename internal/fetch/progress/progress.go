// Package progress shows that a long download or build is moving.
package progress

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A Step prints a line now and then, and nothing if it is quick. It is safe for concurrent use.
type Step struct {
	mu          sync.Mutex
	latest      string
	done, total int64
	stop, ended chan struct{}
}

// Start begins a step, which the caller must stop.
func Start(w io.Writer, what string) *Step { return start(w, what, 2*time.Second) }

func start(w io.Writer, what string, first time.Duration) *Step {
	s := &Step{stop: make(chan struct{}), ended: make(chan struct{})}
	began := time.Now()
	go func() {
		defer close(s.ended)
		for wait := first; ; wait = min(2*wait, 15*first) {
			select {
			case <-s.stop:
				return
			case <-time.After(wait):
				_, _ = fmt.Fprintln(w, plaintext.Printable(fmt.Sprintf("%s (%v)%s", what, time.Since(began).Round(time.Second), s.state())))
			}
		}
	}()
	return s
}

func (s *Step) state() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.total > 0:
		return fmt.Sprintf(": %s of %s", Size(s.done), Size(s.total))
	case s.done > 0:
		return ": " + Size(s.done)
	case s.latest != "":
		return fmt.Sprintf(": %.100s", s.latest)
	}
	return ""
}

// Write takes a program's output, of which the last line is shown.
func (s *Step) Write(p []byte) (int, error) {
	if text := bytes.TrimSpace(p); len(text) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.latest = strings.TrimSpace(string(text[bytes.LastIndexAny(text, "\r\n")+1:]))
	}
	return len(p), nil
}

// Count returns a reader whose bytes are shown, out of size if that is positive.
func (s *Step) Count(r io.Reader, size int64) io.Reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done = 0
	s.total = size
	return counter{s, r}
}

type counter struct {
	step *Step
	r    io.Reader
}

func (c counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.step.mu.Lock()
	defer c.step.mu.Unlock()
	c.step.done += int64(n)
	return n, err
}

// Stop ends the step. Nothing is printed afterwards.
func (s *Step) Stop() {
	close(s.stop)
	<-s.ended
}

// Size writes a number of bytes for people.
func Size(n int64) string {
	size, unit := float64(n), 0
	for ; size >= 1000 && unit < 4; unit++ {
		size /= 1000
	}
	return fmt.Sprintf("%.*f %s", min(unit, 1), size, []string{"B", "kB", "MB", "GB", "TB"}[unit])
}
