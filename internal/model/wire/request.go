package wire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model"
)

// A Request is a client's call in neutral form.
type Request struct {
	model.Request
	Protocol model.Protocol
	Model    string
	Stream   bool
	// WantsUsage is set when a Chat Completions stream is to end with its usage.
	WantsUsage bool
	// Foreign names the tools and content that have no neutral form.
	Foreign []string

	freeform   map[string]bool   // tools of Responses that take plain text
	namespaces map[string]string // the namespace of each tool that has one
}

// ParseRequest reads a request body, which must be valid JSON. It checks nothing.
func ParseRequest(p model.Protocol, body string) Request {
	doc := gjson.Parse(body).Map()
	r := Request{
		Protocol: p, Model: doc["model"].Str, Stream: doc["stream"].Type == gjson.True,
		WantsUsage: doc["stream_options"].Get("include_usage").Bool(),
	}
	r.MaxOutputTokens = int(max(doc["max_tokens"].Int(), doc["max_completion_tokens"].Int(), doc["max_output_tokens"].Int(), 0))
	r.NoToolCalls = doc["tool_choice"].Str == "none" || doc["tool_choice"].Get("type").Str == "none"
	r.addTools(doc["tools"], "")
	r.addSystem(doc["system"])
	r.addSystem(doc["instructions"])
	for _, format := range []gjson.Result{
		doc["response_format"].Get("json_schema"), doc["text"].Get("format"), doc["output_config"].Get("format"), doc["output_format"],
	} {
		if schema := format.Get("schema"); schema.IsObject() {
			r.Schema = &model.Schema{Name: cmp.Or(format.Get("name").Str, "reply"), Definition: objectOf(schema)}
		}
	}
	switch input := doc["input"]; {
	case p != model.Responses:
		for _, m := range doc["messages"].Array() {
			r.addMessage(m.Map())
		}
	case input.Type == gjson.String:
		r.Messages = append(r.Messages, model.UserText(input.Str))
	default:
		for _, item := range input.Array() {
			r.addItem(item)
		}
	}
	return r
}

// objectOf decodes one level, leaving the order of a schema's properties as it was.
func objectOf(value gjson.Result) Object {
	object := Object{}
	for key, field := range value.Map() {
		object[key] = json.RawMessage(field.Raw)
	}
	return object
}

func (r *Request) addTools(tools gjson.Result, namespace string) {
	for _, t := range tools.Array() {
		kind := t.Get("type").Str
		if r.Protocol == model.Chat && kind == "function" {
			t = t.Get("function")
		}
		tool := model.Tool{Name: t.Get("name").Str, Description: t.Get("description").Str}
		switch {
		case kind == "namespace" && namespace == "":
			r.addTools(t.Get("tools"), cmp.Or(tool.Name, "tools"))
			continue
		case r.Protocol == model.Messages && (kind == "" || kind == "custom"):
			tool.Parameters = objectOf(t.Get("input_schema"))
		case kind == "function":
			tool.Parameters = objectOf(t.Get("parameters"))
		case r.Protocol == model.Responses && kind == "custom":
			tool.Parameters = Object{"required": []string{"input"}, "properties": Object{"input": Object{
				"type": "string", "description": strings.TrimSpace("The tool's whole input.\n" + t.Get("format.definition").Str),
			}}}
			r.freeform = with(r.freeform, tool.Name, true)
		default:
			r.Foreign = append(r.Foreign, "the tool "+kind)
			continue
		}
		if namespace != "" {
			r.namespaces = with(r.namespaces, tool.Name, namespace)
		}
		r.Tools = append(r.Tools, tool)
	}
}

// with sets a key, creating the map if it is nil.
func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

func (r *Request) addSystem(content gjson.Result) {
	var texts []string
	if r.System != "" {
		texts = append(texts, r.System)
	}
	for _, p := range r.parts(content) {
		texts = append(texts, p.Text)
	}
	r.System = strings.Join(texts, "\n\n")
}

// addMessage reads a message of any of the protocols.
func (r *Request) addMessage(m map[string]gjson.Result) {
	role, content := m["role"].Str, m["content"]
	switch {
	case (role == "system" || role == "developer") && len(r.Messages) == 0:
		r.addSystem(content)
	case role == "tool":
		r.addResult(m["tool_call_id"].Str, content)
	case role == "assistant":
		turn := r.turn()
		turn.Reasoning += cmp.Or(m["reasoning_content"].Str, m["reasoning"].Str)
		for _, block := range content.Array() {
			switch kindOf(block) {
			case "thinking", "redacted_thinking":
				turn.Reasoning += block.Get("thinking").Str
			case "tool_use", "server_tool_use", "mcp_tool_use":
				turn.ToolCalls = append(turn.ToolCalls, model.ToolCall{
					ID:        block.Get("id").Str,
					Name:      block.Get("name").Str,
					Arguments: block.Get("input").Raw,
				})
			default:
				turn.Parts = append(turn.Parts, r.parts(block)...)
			}
		}
		for _, c := range m["tool_calls"].Array() {
			turn.ToolCalls = append(turn.ToolCalls, model.ToolCall{
				ID:        c.Get("id").Str,
				Name:      c.Get("function.name").Str,
				Arguments: c.Get("function.arguments").String(),
			})
		}
	default:
		var parts []model.Part
		for _, block := range content.Array() {
			if kindOf(block) == "tool_result" {
				r.addResult(block.Get("tool_use_id").Str, block.Get("content"))
			} else {
				parts = append(parts, r.parts(block)...)
			}
		}
		if parts != nil {
			r.Messages = append(r.Messages, model.Message{Role: model.User, Parts: parts})
		}
	}
}

func kindOf(block gjson.Result) string {
	if !block.IsObject() {
		return ""
	}
	return block.Get("type").Str
}

// addItem reads one item of a Responses input.
func (r *Request) addItem(item gjson.Result) {
	fields := item.Map()
	switch kind := fields["type"].Str; {
	case kind == "" || kind == "message" || kind == "agent_message":
		r.addMessage(fields)
	case kind == "reasoning":
		r.turn().Reasoning += reasoningOf(item)
	case kind == "additional_tools":
		r.addTools(fields["tools"], "")
	case strings.HasSuffix(kind, "_call"):
		call := callOf(item)
		if r.freeform[call.Name] {
			call.Arguments = string(encode(Object{"input": call.Arguments}))
		}
		turn := r.turn()
		turn.ToolCalls = append(turn.ToolCalls, call)
	case strings.HasSuffix(kind, "_output"):
		r.addResult(fields["call_id"].Str, fields["output"])
	default:
		r.Messages = append(r.Messages, model.Message{Role: model.User, Parts: r.parts(item)})
	}
}

func (r *Request) addResult(id string, content gjson.Result) {
	r.Messages = append(r.Messages, model.Message{Role: model.ToolResult, CallID: id, Parts: r.parts(content)})
}

// turn returns the assistant's current turn: consecutive items and messages of its own make one.
func (r *Request) turn() *model.Message {
	if n := len(r.Messages); n == 0 || r.Messages[n-1].Role != model.Assistant {
		r.Messages = append(r.Messages, model.Message{Role: model.Assistant})
	}
	return &r.Messages[len(r.Messages)-1]
}

// parts reads a string, a block or a list of blocks. What is neither text nor an
// image is kept as its JSON, so that nothing a model was told goes unseen.
func (r *Request) parts(content gjson.Result) (parts []model.Part) {
	for _, block := range content.Array() {
		var p model.Part
		switch kind := kindOf(block); kind {
		case "":
			p.Text = block.String()
		case "text", "input_text", "output_text", "refusal":
			p.Text = partText(block)
		default:
			p.Image = imageOf(block)
			if p.Image == nil {
				p.Text = block.Raw
				r.Foreign = append(r.Foreign, "content of type "+kind)
			}
		}
		if p.Text != "" || p.Image != nil {
			parts = append(parts, p)
		}
	}
	return parts
}

func imageOf(block gjson.Result) *model.Image {
	mediaType := block.Get("source.media_type").Str
	encoded := block.Get("source.data").Str
	if url, ok := strings.CutPrefix(cmp.Or(block.Get("image_url.url").Str, block.Get("image_url").Str), "data:"); ok {
		mediaType, encoded, _ = strings.Cut(url, ";base64,")
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 || !strings.HasPrefix(mediaType, "image/") {
		return nil
	}
	return &model.Image{MediaType: mediaType, Data: data}
}
