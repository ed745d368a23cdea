package wire

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model"
)

// A responsesReply assembles a reply of OpenAI's Responses.
type responsesReply struct {
	items []gjson.Result
	// open is the item being written, and written is its text so far.
	open      gjson.Result
	written   strings.Builder
	truncated bool
	declined  string
	usage     *model.Usage
}

func (r *responsesReply) addBody(doc gjson.Result) bool {
	fields := doc.Map()
	output := fields["output"]
	if items := output.Array(); len(items) > 0 {
		r.items = items
		r.written.Reset()
	}
	if reason := fields["incomplete_details"].Get("reason").Str; reason == "content_filter" {
		r.declined = reason
	} else {
		r.truncated = fields["status"].Str == "incomplete"
	}
	u := fields["usage"]
	r.usage = usageOrNil(model.Usage{
		Input: tokenCount(u, "input_tokens"), Output: tokenCount(u, "output_tokens"),
		CacheRead:          tokenCount(u, "input_tokens_details.cached_tokens"),
		CacheWrite:         tokenCount(u, "input_tokens_details.cache_write_tokens"),
		CacheWriteExtended: tokenCount(u, "input_tokens_details.cache_write_tokens_details.ttl_12h_tokens"),
	}, u.Raw)
	return output.IsArray()
}

func (r *responsesReply) addEvent(doc gjson.Result) bool {
	switch kind := doc.Get("type").Str; kind {
	case "response.output_item.added":
		r.open = doc.Get("item")
	case "response.output_item.done":
		r.items = append(r.items, doc.Get("item"))
		r.open = gjson.Result{}
		r.written.Reset()
	case "response.completed", "response.incomplete", "response.failed":
		r.addBody(doc.Get("response"))
		return kind != "response.failed"
	default:
		if strings.HasSuffix(kind, ".delta") {
			r.written.WriteString(doc.Get("delta").Str)
		}
	}
	return false
}

func (r *responsesReply) reply() (model.Reply, bool) {
	var m model.Message
	native := Native{Protocol: model.Responses}
	for _, item := range r.items {
		switch fields := item.Map(); fields["type"].Str {
		case "message":
			if text := textOf(fields["content"]); text != "" {
				m.Parts = append(m.Parts, model.Part{Text: text})
				native.Phases = append(native.Phases, fields["phase"].Str)
			}
		case "reasoning":
			m.Reasoning += reasoningOf(item)
			// With nothing stored, an item that has only its id cannot be sent back.
			if item.Get("encrypted_content").Str != "" || item.Get("content.0").Exists() {
				native.Reasoning = append(native.Reasoning, Opaque{len(m.Parts) + len(m.ToolCalls), json.RawMessage(item.Raw)})
			}
		default:
			m.ToolCalls = append(m.ToolCalls, callOf(item))
		}
	}
	if unfinished := r.written.String(); unfinished != "" {
		switch r.open.Get("type").Str {
		case "reasoning":
			m.Reasoning += unfinished
		case "", "message":
			m.Parts = append(m.Parts, model.Part{Text: unfinished})
		default:
			call := callOf(r.open)
			call.Arguments = unfinished
			m.ToolCalls = append(m.ToolCalls, call)
		}
	}
	m.Native = native.encode()
	return model.Reply{Message: m, Truncated: r.truncated, Declined: r.declined, Usage: r.usage}, false
}

func reasoningOf(item gjson.Result) string {
	return cmp.Or(textOf(item.Get("content")), textOf(item.Get("summary")))
}

// callOf reads any kind of call, so that the trace shows the vendor's own tools too.
func callOf(item gjson.Result) model.ToolCall {
	call := model.ToolCall{
		ID:   cmp.Or(item.Get("call_id").Str, item.Get("id").Str),
		Name: cmp.Or(item.Get("name").Str, strings.TrimSuffix(item.Get("type").Str, "_call")),
	}
	for _, field := range []string{"arguments", "input", "action", "operation", "code"} {
		call.Arguments = cmp.Or(call.Arguments, item.Get(field).String())
	}
	return call
}
