package openai

import (
	"cmp"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/wire"
)

func chatBody(name string, req model.Request) wire.Object {
	body := wire.Object{
		"model": name, "messages": chatMessages(req), "max_tokens": req.MaxOutputTokens,
		"stream": true, "stream_options": wire.Object{"include_usage": true},
	}
	var tools []wire.Object
	for _, t := range req.Tools {
		function := wire.Object{"name": t.Name, "description": t.Description, "parameters": wire.Parameters(t)}
		tools = append(tools, wire.Object{"type": "function", "function": function})
	}
	if tools != nil {
		body["tools"] = tools
		if req.NoToolCalls {
			body["tool_choice"] = "none"
		}
	}
	if req.Schema != nil {
		body["response_format"] = wire.Object{"type": "json_schema", "json_schema": schemaFormat(req.Schema)}
	}
	return body
}

func chatMessages(req model.Request) (messages []wire.Object) {
	if req.System != "" {
		messages = append(messages, wire.Object{"role": "system", "content": req.System})
	}
	// One user message follows a turn's results, as chat templates demand. It also
	// carries their images, because a tool message can hold only text.
	var user []model.Part
	say := func(parts ...model.Part) {
		if user != nil {
			user = append(user, model.Part{Text: "\n\n"})
		}
		user = append(user, parts...)
	}
	flush := func() {
		if user != nil {
			messages = append(messages, wire.Object{"role": "user", "content": chatContent(user)})
			user = nil
		}
	}
	for _, m := range req.Messages {
		switch m.Role {
		case model.Assistant:
			flush()
			messages = append(messages, chatTurn(m))
		case model.ToolResult:
			messages = append(messages, wire.Object{
				"role":         "tool",
				"tool_call_id": m.CallID,
				"content":      cmp.Or(m.Text(), "(the image follows)"),
			})
			for _, p := range m.Parts {
				if p.Image != nil {
					say(model.Part{Text: "Image returned by " + m.CallID + ":"}, p)
				}
			}
		default:
			say(m.Parts...)
		}
	}
	flush()
	return messages
}

// chatTurn returns an assistant message, with the vendor-specific fields that came with it.
func chatTurn(m model.Message) wire.Object {
	native := wire.NativeOf(m, model.Chat)
	turn := wire.Object{"role": "assistant", "content": m.Text()}
	for field, value := range native.Fields {
		turn[field] = value
	}
	var calls []wire.Object
	for i, c := range m.ToolCalls {
		call := wire.Object{"id": c.ID, "type": "function", "function": wire.Object{"name": c.Name, "arguments": c.Arguments}}
		if extra, ok := native.CallExtras[i]; ok {
			call["extra_content"] = extra
		}
		calls = append(calls, call)
		turn["tool_calls"] = calls
	}
	return turn
}

// chatContent is a string where it can be, since not every server takes a list.
func chatContent(parts []model.Part) any {
	if !hasImage(parts) {
		return model.Message{Parts: parts}.Text()
	}
	var content []wire.Object
	for _, p := range parts {
		if p.Image != nil {
			content = append(content, wire.Object{"type": "image_url", "image_url": wire.Object{"url": wire.DataURL(p.Image)}})
		} else {
			content = append(content, wire.Object{"type": "text", "text": p.Text})
		}
	}
	return content
}
