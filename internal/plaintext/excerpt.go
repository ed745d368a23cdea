package plaintext

import (
	"fmt"
	"sync"
	"unicode/utf8"
)

// An Excerpt is a writer that keeps the start and the end of a stream of any
// length in bounded memory. It is safe for concurrent use.
type Excerpt struct {
	headLimit, tailLimit int

	mu    sync.Mutex
	head  []byte
	tail  []byte // up to twice tailLimit, so that it is shifted rarely
	total int64
}

// NewExcerpt keeps limit bytes: a third from the start and the rest from the
// end, where results and errors are.
func NewExcerpt(limit int) *Excerpt {
	return &Excerpt{headLimit: limit / 3, tailLimit: limit - limit/3}
}

// Cut returns the excerpt of s.
func Cut(s string, limit int) string {
	e := NewExcerpt(limit)
	_, _ = e.Write([]byte(s))
	return e.String()
}

func (e *Excerpt) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := len(p)
	e.total += int64(n)
	room := min(e.headLimit-len(e.head), n)
	e.head = append(e.head, p[:room]...)
	p = p[room:]
	switch {
	case len(p) >= e.tailLimit:
		e.tail = e.tail[:0]
		p = p[len(p)-e.tailLimit:]
	case len(e.tail)+len(p) > 2*e.tailLimit:
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-e.tailLimit:]...)
	}
	e.tail = append(e.tail, p...)
	return n, nil
}

// Total counts every byte written.
func (e *Excerpt) Total() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.total
}

// String returns valid UTF-8, with a line that says how much was cut, if anything was.
func (e *Excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	head, tail := e.head, e.tail[max(0, len(e.tail)-e.tailLimit):]
	if int64(len(head)+len(tail)) == e.total {
		return Valid(string(head) + string(tail))
	}
	// Cut between characters, not through one.
	for i := len(head) - 1; i >= max(0, len(head)-utf8.UTFMax); i-- {
		if utf8.RuneStart(head[i]) {
			if !utf8.FullRune(head[i:]) {
				head = head[:i]
			}
			break
		}
	}
	for i := 1; i < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	cut := e.total - int64(len(head)+len(tail))
	return Valid(fmt.Sprintf("%s\n[... %d of %d bytes cut here ...]\n%s", head, cut, e.total, tail))
}
