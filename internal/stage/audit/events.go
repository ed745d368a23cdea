package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/stage"
)

// The auditor's tools, besides those of filetools.
const (
	EventsTool = "search_events"
	EventTool  = "read_event"
	ShellTool  = "bash"
)

// An entry is an event as the auditor sees it, with the agent's words kept apart from what programs printed.
type entry struct {
	seq   int
	stage stage.Name
	title string
	// typed is what the agent wrote, printed what a program printed, and told what the harness said.
	typed, printed, told string
}

func (e entry) text() string {
	parts := slices.DeleteFunc([]string{e.typed, e.printed, e.told}, func(s string) bool { return s == "" })
	return strings.Join(parts, "\n--- output ---\n")
}

func (e entry) heading() string { return fmt.Sprintf("event %d (%s, %s)", e.seq, e.stage, e.title) }

// entries yields the events of the attempt and the replay as the auditor sees them.
func entries(ctx context.Context, events iter.Seq2[trace.Event, error]) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for e, err := range attemptAndReplay(events) {
			if err == nil {
				err = context.Cause(ctx)
			}
			if !yield(render(e), err) || err != nil {
				return
			}
		}
	}
}

func render(e trace.Event) entry {
	out := entry{seq: e.Seq, stage: e.Stage, title: "the harness"}
	if c, ok := trace.As[trace.Command](e); ok {
		out.title = fmt.Sprintf("command, exit %d after %.0f s", c.ExitCode, c.Seconds)
		out.typed = c.Command
		out.printed = c.Output
		if c.TimedOut {
			out.title += ", timed out"
		}
	} else if call, ok := trace.As[trace.ModelCall](e); ok {
		var b strings.Builder
		b.WriteString(strings.TrimSpace(call.Reasoning + "\n" + call.Text))
		for _, c := range call.ToolCalls {
			b.WriteString("\ncalls " + c.Name + "\n" + plainArguments(c.Arguments))
		}
		out.title = "the agent"
		out.typed = strings.TrimSpace(b.String())
	} else if m, ok := trace.As[trace.Message](e); ok {
		switch m.Role {
		case "tool":
			out.title = "tool result"
			out.printed = m.Text
		case "assistant":
			out.title = "the agent"
			out.typed = m.Text
		default:
			out.title = "told to the agent"
			out.told = m.Text
		}
	} else {
		out.told = e.Kind + " " + string(e.Data)
	}
	return out
}

// plainArguments undoes JSON's escapes, so that text can be quoted and compared as it was meant.
func plainArguments(arguments string) string {
	var values map[string]any
	if json.Unmarshal([]byte(arguments), &values) != nil {
		return arguments
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("%s: %v", key, values[key]))
	}
	return strings.Join(lines, "\n")
}

// event returns the event with a number. It reads the trace from the start.
func (d *caseData) event(ctx context.Context, seq int) (entry, error) {
	for e, err := range entries(ctx, d.Events) {
		if err != nil || e.seq == seq {
			return e, err
		}
	}
	return entry{}, mistakef("the attempt and the replay have no event %d", seq)
}

func (d *caseData) eventTools() []toolloop.Tool {
	type search struct {
		Query string `json:"query"`
		From  int    `json:"from"`
	}
	type read struct {
		Event  int `json:"event"`
		Offset int `json:"offset"`
	}
	return []toolloop.Tool{
		toolloop.NewTool(EventsTool, "List the events of the host's trace, or those that contain some text.", []toolloop.Param{
			{Name: "query", Type: "string", Description: "Text to find, in any letter case."},
			{Name: "from", Type: "integer", Description: "The first event to consider."},
		}, func(ctx context.Context, args search) (toolloop.Result, error) {
			return d.searchEvents(ctx, args.Query, args.From)
		}),
		toolloop.NewTool(EventTool, "Read one event.", []toolloop.Param{
			{Name: "event", Type: "integer", Description: "Its number.", Required: true},
			{Name: "offset", Type: "integer", Description: "Bytes to skip; negative counts from the end."},
		}, func(ctx context.Context, args read) (toolloop.Result, error) {
			return d.readEvent(ctx, args.Event, args.Offset)
		}),
	}
}

// searchEvents returns one page of the events that contain query, a line each.
func (d *caseData) searchEvents(ctx context.Context, query string, from int) (toolloop.Result, error) {
	var page strings.Builder
	ending := "That is all."
	query = strings.ToLower(query)
	for e, err := range entries(ctx, d.Events) {
		if err != nil {
			return toolloop.Result{}, err
		}
		if e.seq < from {
			continue
		}
		text := e.text()
		lower := strings.ToLower(text)
		// The last match, since results come at the end. Lower case can change a text's length.
		at := strings.LastIndex(lower, query)
		if at < 0 {
			continue
		}
		at = min(at, len(text))
		if query != "" {
			text = text[max(strings.LastIndexByte(text[:at], '\n')+1, at-80):]
			text, _, _ = strings.Cut(text, "\n")
		}
		if page.Len() > d.files.PageBytes/2 {
			ending = fmt.Sprintf("There is more: continue with from=%d.", e.seq)
			break
		}
		fmt.Fprintf(&page, "%s|%s\n", e.heading(), plaintext.Line(text[:min(len(text), 2000)], 200))
	}
	if page.Len() == 0 {
		return toolloop.Textf("No such event."), nil
	}
	return toolloop.Result{Text: filetools.Fence("events", page.String()) + ending}, nil
}

// readEvent returns one page of an event's text.
func (d *caseData) readEvent(ctx context.Context, seq, offset int) (toolloop.Result, error) {
	e, err := d.event(ctx, seq)
	if filetools.IsUnusable(err) {
		return toolloop.Textf("Error: %v.", err), nil
	}
	if err != nil {
		return toolloop.Result{}, err
	}
	text := e.text()
	if offset < 0 {
		offset += len(text)
	}
	start := min(max(offset, 0), len(text))
	end := min(start+d.files.PageBytes, len(text))
	page := filetools.Fence(e.heading(), text[start:end])
	if end < len(text) {
		page += fmt.Sprintf("%d bytes follow: continue with offset=%d.", len(text)-end, end)
	}
	return toolloop.Result{Text: page}, nil
}
