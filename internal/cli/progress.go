package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/reprise-eval/reprise/internal/job"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/stage"
)

// progress shows a line for each trial that ends. On a terminal it also keeps
// the running trials in view below them; in a pipe it prints what they wait for.
type progress struct {
	out      io.Writer
	terminal int // its file descriptor, or -1
	total    int
	stop     chan struct{}

	mu       sync.Mutex
	finished int
	running  map[string]*activity
	drawn    int // lines that the next drawing must erase
}

type activity struct {
	since  time.Time
	stage  stage.Name
	detail string
}

func newProgress(out io.Writer, total int, live bool) *progress {
	p := &progress{out: out, terminal: -1, total: total, running: map[string]*activity{}, stop: make(chan struct{})}
	if f, ok := out.(*os.File); ok && live && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		p.terminal = int(f.Fd())
		go func() {
			for ticks := time.Tick(200 * time.Millisecond); ; {
				select {
				case <-ticks:
					p.mu.Lock()
					p.draw("")
					p.mu.Unlock()
				case <-p.stop:
					return
				}
			}
		}()
	}
	return p
}

// Doing implements job.Watcher.
func (p *progress) Doing(id string, doing job.Activity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.running[id]
	if a == nil {
		a = &activity{since: time.Now()}
		p.running[id] = a
		if p.terminal < 0 {
			fmt.Fprintf(p.out, "started %s\n", id)
		}
	}
	a.stage = doing.Stage
	a.detail = plaintext.Line(doing.Detail, 300)
	if p.terminal < 0 && doing.Waiting {
		fmt.Fprintf(p.out, "%s: %s\n", id, a.detail)
	}
}

// Done implements job.Watcher.
func (p *progress) Done(t result.Trial) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished++
	line := fmt.Sprintf("[%d/%d] %s %s", p.finished, p.total, t.ID, report.Outcome(t))
	if t.Score != nil {
		line += " " + report.Score(*t.Score)
	}
	if a := p.running[t.ID]; a != nil {
		line += fmt.Sprintf(" (%s)", time.Since(a.since).Round(10*time.Millisecond))
	}
	if t.Status == result.Unscored {
		line += ": " + plaintext.Line(t.Error.Message, 300)
	}
	delete(p.running, t.ID)
	p.draw(line + "\n")
}

// draw prints lines that stay, then the running trials.
func (p *progress) draw(permanent string) {
	var b strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&b, "\r\x1b[%dA\x1b[J", p.drawn)
	}
	b.WriteString(permanent)
	p.drawn = 0
	if p.terminal >= 0 {
		width, height, err := term.GetSize(p.terminal)
		if err != nil || width < 2 {
			width, height = 80, 24
		}
		for _, id := range slices.Sorted(maps.Keys(p.running)) {
			if a := p.running[id]; p.drawn < height-2 {
				line := fmt.Sprintf("  %s  %s  %s  %s", id, time.Since(a.since).Round(time.Second), a.stage, a.detail)
				b.WriteString(runewidth.Truncate(line, width-1, "…") + "\n")
				p.drawn++
			}
		}
	}
	fmt.Fprint(p.out, b.String())
}

// Close implements job.Watcher.
func (p *progress) Close() {
	close(p.stop)
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.running)
	p.draw("\n")
}
