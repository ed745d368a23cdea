package harbor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// atifVersion is the newest that Harbor 0.26 reads. Its readers refuse unknown fields.
const atifVersion = "ATIF-v1.8"

type trajectory struct {
	Version string `json:"schema_version"`
	Session string `json:"session_id,omitempty"`
	Agent   struct {
		Name    string `json:"name"`
		Version string `json:"version"`
		Model   string `json:"model_name,omitempty"`
	} `json:"agent"`
	Steps     []*atifStep `json:"steps"`
	Totals    *atifTotals `json:"final_metrics,omitempty"`
	Continued string      `json:"continued_trajectory_ref,omitempty"`
}

type atifTotals struct {
	Prompt     *int64   `json:"total_prompt_tokens,omitempty"`
	Completion *int64   `json:"total_completion_tokens,omitempty"`
	Cached     *int64   `json:"total_cached_tokens,omitempty"`
	USD        *float64 `json:"total_cost_usd,omitempty"`
}

type atifStep struct {
	ID          int            `json:"step_id"`
	Time        string         `json:"timestamp,omitempty"`
	Source      string         `json:"source"`
	Message     content        `json:"message"`
	Model       string         `json:"model_name,omitempty"`
	Reasoning   string         `json:"reasoning_content,omitempty"`
	ToolCalls   []atifCall     `json:"tool_calls,omitempty"`
	Observation observation    `json:"observation,omitzero"`
	Metrics     *atifMetrics   `json:"metrics,omitempty"`
	Copied      bool           `json:"is_copied_context,omitempty"`
	ModelCalls  *int           `json:"llm_call_count,omitempty"`
	Extra       map[string]any `json:"extra,omitempty"`
}

type atifCall struct {
	ID        string          `json:"tool_call_id"`
	Function  string          `json:"function_name"`
	Arguments json.RawMessage `json:"arguments"`
}

type observation struct {
	Results []atifResult `json:"results"`
}

type atifResult struct {
	Call    string  `json:"source_call_id,omitempty"`
	Content content `json:"content"`
}

type atifMetrics struct {
	Prompt     int64    `json:"prompt_tokens"`
	Completion int64    `json:"completion_tokens"`
	Cached     int64    `json:"cached_tokens"`
	USD        *float64 `json:"cost_usd,omitempty"`
}

// content is text. It is also read from a list of parts, in which other media are only named.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	var texts []string
	for _, part := range parts {
		if part.Type != "text" {
			part.Text = "[" + part.Type + "]"
		}
		texts = append(texts, part.Text)
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}

// fromTrace makes a trajectory's steps of an attempt's events. It starts with the brief if no model was told anything.
func fromTrace(events iter.Seq2[trace.Event, error], brief string) ([]*atifStep, error) {
	var steps []*atifStep
	// waiting holds the step of each tool call that has no result yet.
	waiting := map[string]*atifStep{}
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		step := &atifStep{Source: "agent", Time: formatTime(e.Time)}
		if m, ok := trace.As[trace.Message](e); ok {
			if asked := waiting[m.CallID]; m.Role == "tool" && asked != nil {
				asked.Observation.Results = append(asked.Observation.Results, atifResult{m.CallID, content(m.Text)})
				delete(waiting, m.CallID)
				continue
			}
			step.Message = content(m.Text)
			switch m.Role {
			case "assistant":
				step.Copied = true
				step.ModelCalls = new(0)
			case "tool":
				step.Source = "system"
				step.Observation.Results = []atifResult{{Content: step.Message}}
				step.Message = ""
			default:
				step.Source = m.Role
			}
		} else if call, ok := trace.As[trace.ModelCall](e); ok {
			fromCall(step, call)
			for _, c := range step.ToolCalls {
				waiting[c.ID] = step
			}
		} else if c, ok := trace.As[trace.Command](e); ok && len(waiting) == 0 { // else a tool call already tells of it
			id := fmt.Sprint("command-", e.Seq)
			arguments, _ := json.Marshal(map[string]string{"command": c.Command})
			step.ToolCalls = []atifCall{{id, "bash", arguments}}
			step.Observation.Results = []atifResult{{id, content(c.Output)}}
			step.ModelCalls = new(0)
			step.Extra = map[string]any{"exit_code": c.ExitCode}
		} else {
			continue
		}
		steps = append(steps, step)
	}
	if !slices.ContainsFunc(steps, func(s *atifStep) bool { return s.Source == "user" }) {
		steps = slices.Insert(steps, 0, &atifStep{Source: "user", Message: content(brief)})
	}
	for i, step := range steps {
		step.ID = i + 1
	}
	return steps, nil
}

func fromCall(step *atifStep, call trace.ModelCall) {
	step.Message = content(call.Text)
	step.Model = call.Model
	step.Reasoning = call.Reasoning
	step.ModelCalls = new(1)
	for _, c := range call.ToolCalls {
		arguments, object := json.RawMessage(c.Arguments), map[string]any(nil)
		if json.Unmarshal(arguments, &object) != nil || object == nil {
			arguments, _ = json.Marshal(map[string]string{"unparsed": c.Arguments})
		}
		step.ToolCalls = append(step.ToolCalls, atifCall{c.ID, c.Name, arguments})
	}
	if u := call.Usage; u != nil {
		step.Metrics = &atifMetrics{u.InputTokens, u.OutputTokens, u.CachedTokens, u.USD}
	}
	if call.Error != "" {
		step.Extra = map[string]any{"error": call.Error}
	}
}

// toTrace is the trajectory as events of an attempt.
func (t *trajectory) toTrace() (events []trace.Payload) {
	for _, step := range t.Steps {
		if step.Source != "agent" {
			events = append(events, trace.Message{Role: step.Source, Text: string(step.Message)})
		} else {
			call := trace.ModelCall{Model: cmp.Or(step.Model, t.Agent.Model), Text: string(step.Message), Reasoning: step.Reasoning}
			for _, c := range step.ToolCalls {
				call.ToolCalls = append(call.ToolCalls, trace.ToolCall{ID: c.ID, Name: c.Function, Arguments: string(c.Arguments)})
			}
			if m := step.Metrics; m != nil {
				call.Usage = &trace.Usage{InputTokens: m.Prompt, OutputTokens: m.Completion, CachedTokens: m.Cached, USD: m.USD}
			}
			events = append(events, call)
		}
		for _, r := range step.Observation.Results {
			events = append(events, trace.Message{Role: "tool", CallID: r.Call, Text: string(r.Content)})
		}
	}
	return events
}

// spent is what the trajectory says of its cost. What it does not say is unknown.
func (t *trajectory) spent() (s budget.Spent) {
	if m := t.Totals; m != nil {
		s.InputTokens = m.Prompt
		s.OutputTokens = m.Completion
		s.CachedTokens = m.Cached
		s.USD = m.USD
	}
	for _, step := range t.Steps {
		if step.Source == "agent" && !step.Copied {
			s.ModelCalls += *cmp.Or(step.ModelCalls, new(1))
		}
	}
	s.Seconds = seconds(result.Span{Started: parseTime(t.Steps[0].Time), Finished: parseTime(t.Steps[len(t.Steps)-1].Time)})
	return s
}

// parseTime reads ISO 8601, taking a time with no zone as UTC. It is zero for anything else.
func parseTime(text string) time.Time {
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		at, _ = time.Parse(time.RFC3339Nano, text+"Z")
	}
	return at.UTC()
}

func seconds(s result.Span) float64 {
	if s.Started.IsZero() || s.Finished.IsZero() {
		return 0
	}
	return max(0, s.Finished.Sub(s.Started).Seconds())
}
