package viewer

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/report"
	"github.com/reprise-eval/reprise/internal/stage"
)

const (
	eventsPerPage = 200
	longestText   = 8000
	budgetSamples = 200
)

func tracePage(number int) string { return fmt.Sprintf("trace-%d.html", number) }

func eventLink(seq int) string { return fmt.Sprint(tracePage((seq-1)/eventsPerPage+1), "#e", seq) }

type eventView struct {
	Seq          int
	Title, Aside string
	Blocks       []string
}

// trace shows one page of events. Earlier lines are skipped unparsed, and later ones are not read.
func (t *trialPages) trace(number int) (page, error) {
	file, err := evidence.OpenRegular(t.record.Path(record.TraceFile))
	if err != nil {
		return page{}, err
	}
	defer file.Close()
	data := struct {
		entry
		Events []eventView
		Budget report.SVG
		Pager  pager
		Fault  string
	}{entry: t.entry}
	r := bufio.NewReaderSize(file, 1<<16)
	for skipped := 0; skipped < (number-1)*eventsPerPage; {
		if _, err := r.ReadSlice('\n'); err == nil {
			skipped++
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return page{}, errNoPage
		}
	}
	for len(data.Events) < eventsPerPage && data.Fault == "" {
		line, err := r.ReadBytes('\n')
		var e trace.Event
		if errors.Is(err, io.EOF) && (len(line) == 0 || t.Running) {
			break
		} else if err != nil || json.Unmarshal(line, &e) != nil {
			data.Fault = "The next event is cut short or damaged."
		} else {
			data.Events = append(data.Events, viewEvent(e))
		}
	}
	_, end := r.Peek(1)
	data.Pager = newPager(number, end == nil, tracePage)
	if number == 1 {
		data.Budget = t.budgetOverTime(file)
	}
	return page{Title: "Trace", Data: data}, nil
}

func viewEvent(e trace.Event) eventView {
	v := eventView{Seq: e.Seq, Title: e.Kind, Aside: string(e.Stage) + " · " + e.Time.Format(time.TimeOnly)}
	blocks := []string{string(e.Data)}
	if m, ok := trace.As[trace.Message](e); ok {
		v.Title = "Message (" + m.Role + ")"
		blocks = []string{m.Text}
	} else if c, ok := trace.As[trace.ModelCall](e); ok {
		v.Title = "Reply of " + c.Model
		blocks = []string{c.Reasoning, c.Text, c.Error}
		if c.Declined != "" {
			v.Title += ", stopped by the vendor (" + plaintext.Line(c.Declined, 100) + ")"
		}
		for _, call := range c.ToolCalls {
			blocks = append(blocks, call.Name+" "+call.Arguments)
		}
		if c.Usage != nil {
			v.Aside += fmt.Sprintf(" · %d tokens in, %d out", c.Usage.InputTokens, c.Usage.OutputTokens)
		}
	} else if c, ok := trace.As[trace.Command](e); ok {
		v.Title = "Command"
		v.Aside += fmt.Sprintf(" · exit %d after %.1f s", c.ExitCode, c.Seconds)
		blocks = []string{"$ " + c.Command, c.Output}
	} else if n, ok := trace.As[trace.Network](e); ok {
		verb := "Was refused"
		if n.Allowed {
			verb = "Reached"
		}
		v.Title = fmt.Sprintf("%s %s:%d", verb, n.Host, n.Port)
		blocks = []string{n.URL, n.Reason}
	} else if n, ok := trace.As[trace.Note](e); ok {
		v.Title = "Note (" + n.Topic + ")"
		blocks = []string{n.Text}
	}
	for _, b := range blocks {
		if b != "" {
			v.Blocks = append(v.Blocks, plaintext.Cut(b, longestText))
		}
	}
	return v
}

// budgetOverTime plots the tokens that the attempt spent. It streams the trace, and keeps at most budgetSamples points.
func (t *trialPages) budgetOverTime(file io.ReadSeeker) report.SVG {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return ""
	}
	var start time.Time
	var tokens int64
	spent := report.Series{Name: "tokens spent", Line: true, Points: [][2]float64{{0, 0}}}
	stride := 1
	var latest [2]float64
	for decoder, calls := json.NewDecoder(file), 0; ; {
		var e struct {
			Time  time.Time
			Stage stage.Name
			Kind  string
			Data  struct{ Usage *trace.Usage }
		}
		if decoder.Decode(&e) != nil {
			break
		}
		if start.IsZero() {
			start = e.Time
		}
		if e.Stage != stage.Attempt || e.Data.Usage == nil {
			continue
		}
		tokens += e.Data.Usage.InputTokens + e.Data.Usage.OutputTokens
		latest = [2]float64{e.Time.Sub(start).Seconds(), float64(tokens)}
		calls++
		if calls%stride == 0 {
			spent.Points = append(spent.Points, latest)
		}
		if len(spent.Points) > budgetSamples {
			for i := range budgetSamples / 2 {
				spent.Points[i] = spent.Points[2*i]
			}
			spent.Points = spent.Points[:budgetSamples/2]
			stride = 2 * stride
		}
	}
	if tokens == 0 {
		return ""
	}
	spent.Points = append(spent.Points, latest)
	series := []report.Series{spent}
	if limit := float64(t.Conditions.Budget.Tokens); limit > 0 {
		series = append(series, report.Series{Name: "budget", Line: true, Points: [][2]float64{{0, limit}, {latest[0], limit}}})
	}
	return report.Plot("Tokens spent over time", "seconds", series)
}
