package wire_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/wire"
)

func rendered(p model.Protocol, stream bool, text, arguments string) []byte {
	reply := model.Reply{Message: model.Message{
		Role:      model.Assistant,
		Parts:     []model.Part{{Text: text}},
		ToolCalls: []model.ToolCall{{ID: "call_1", Name: "bash", Arguments: arguments}},
	}, Usage: &model.Usage{Input: 3, Output: 2}}
	_, frames := wire.Render(wire.Request{Protocol: p, Stream: stream, WantsUsage: true}, reply)
	return bytes.Join(frames, nil)
}

// A reply is read the same however it is cut into packets, and can be recorded and passed on.
func FuzzReplies(f *testing.F) {
	for i, p := range protocols {
		f.Add(uint8(i), rendered(p, true, "hi", "{}"))
		f.Add(uint8(i), rendered(p, false, "hi", "{}"))
	}
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		p := protocols[which%3]
		whole, err := read(p, bytes.NewReader(body))
		slow, slowErr := read(p, iotest.OneByteReader(bytes.NewReader(body)))
		if (err == nil) != (slowErr == nil) || whole.Message.Text() != slow.Message.Text() ||
			len(whole.Message.ToolCalls) != len(slow.Message.ToolCalls) {
			t.Errorf("at once: %+v, %v; byte by byte: %+v, %v", whole, err, slow, slowErr)
		}
		if u := whole.Usage; u != nil && (u.Input < 0 || u.Output < 0 || u.CacheRead < 0) {
			t.Errorf("the usage is %+v", u)
		}
		if _, err := json.Marshal(whole); err != nil {
			t.Errorf("it cannot be recorded: %v", err)
		}
		for _, other := range protocols {
			wire.Render(wire.Request{Protocol: other, Stream: which&4 != 0}, whole)
		}
	})
}

// What is written in a protocol is read back from it.
func FuzzReplyRoundTrip(f *testing.F) {
	f.Add(uint8(0), true, "data: [DONE]\n\né", `"error": "x"`)
	f.Add(uint8(2), false, " a ", "ls\r\n")
	f.Fuzz(func(t *testing.T, which uint8, stream bool, text, command string) {
		if !utf8.ValidString(text) || !utf8.ValidString(command) || strings.TrimSpace(text) == "" {
			return
		}
		arguments, _ := json.Marshal(map[string]string{"command": command})
		p := protocols[which%3]
		got, err := read(p, bytes.NewReader(rendered(p, stream, text, string(arguments))))
		var back map[string]string
		if err != nil || got.Message.Text() != text || len(got.Message.ToolCalls) != 1 ||
			json.Unmarshal([]byte(got.Message.ToolCalls[0].Arguments), &back) != nil || back["command"] != command {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

// Any request can be mended into a conversation that starts and ends on the user's side, with arguments that are JSON.
func FuzzRequests(f *testing.F) {
	f.Add(uint8(0), `{"messages":[{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"b","arguments":"{"}}]},`+
		`{"role":"tool","tool_call_id":"a","content":"c"}]}`)
	f.Add(uint8(1), `{"input":[{"type":"custom_tool_call","call_id":"a","name":"b","input":"c"}],"tools":[{"type":"namespace",`+
		`"name":"n","tools":[{"type":"custom","name":"b"}]}]}`)
	f.Add(uint8(2), `{"system":[{"text":"s"}],"messages":[{"role":"user","content":[{"type":"image","source":{"type":"base64",`+
		`"data":"AA=="}},{"type":"tool_result"}]}]}`)
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		if !json.Valid([]byte(body)) {
			return
		}
		mended := wire.Repair(wire.ParseRequest(protocols[which%3], body).Messages, protocols[which/3%3])
		if mended[0].Role != model.User || mended[len(mended)-1].Role == model.Assistant {
			t.Errorf("got %+v", mended)
		}
		for _, m := range mended {
			for _, call := range m.ToolCalls {
				if !json.Valid([]byte(call.Arguments)) || call.ID == "" {
					t.Errorf("got %+v", call)
				}
			}
		}
	})
}
