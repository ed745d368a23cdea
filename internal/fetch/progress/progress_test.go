package progress

import (
	"io"
	"strings"
	"testing"
	"time"
)

type lines chan string

func (l lines) Write(p []byte) (int, error) {
	select {
	case l <- string(p):
	default:
	}
	return len(p), nil
}

func TestSlowStepShowsItsState(t *testing.T) {
	printed := make(lines)
	step := start(printed, "work", time.Millisecond)
	defer step.Stop()
	await := func(end string) {
		for line := range printed {
			if strings.Contains(line, "\x1b") {
				t.Errorf("an escape reached the terminal in %q", line)
			} else if strings.HasSuffix(line, end) {
				return
			}
		}
	}
	_, _ = io.WriteString(step, "first\n\x1b[2Jsecond\n")
	await("second\n")
	_, _ = io.Copy(io.Discard, step.Count(strings.NewReader(strings.Repeat("x", 1500)), 2_000_000))
	await(": 1.5 kB of 2.0 MB\n")
}
