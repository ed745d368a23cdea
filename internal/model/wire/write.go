package wire

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model"
)

// Render encodes a reply as the answer to a request: the events of a stream, or one plain body.
func Render(req Request, reply model.Reply) (contentType string, frames [][]byte) {
	var s stream
	var whole Object
	switch req.Protocol {
	case model.Chat:
		whole = s.chat(req, reply)
	case model.Responses:
		whole = s.responses(req, reply)
	default:
		whole = s.messages(req, reply)
	}
	if req.Stream {
		return "text/event-stream", s.frames
	}
	return "application/json", [][]byte{encode(whole)}
}

type stream struct{ frames [][]byte }

func (s *stream) send(kind string, event Object) {
	event["type"] = kind
	s.frames = append(s.frames, fmt.Appendf(nil, "event: %s\ndata: %s\n\n", kind, encode(event)))
}

// halves cuts text in two, so that clients see deltas as they would from a vendor.
func halves(text string) []string {
	half := len(text) / 2
	for half > 0 && !utf8.RuneStart(text[half]) {
		half--
	}
	switch {
	case text == "":
		return nil
	case half == 0:
		return []string{text}
	}
	return []string{text[:half], text[half:]}
}

// merged returns a copy of base with the keys of more added.
func merged(base, more Object) Object {
	sum := maps.Clone(base)
	maps.Copy(sum, more)
	return sum
}

// ErrorBody is an error in a protocol's own shape.
func ErrorBody(p model.Protocol, status int, code, message string) []byte {
	kind, ok := map[int]string{
		401: "authentication_error", 402: "billing_error", 403: "permission_error", 404: "not_found_error",
		413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[status]
	switch {
	case ok:
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	default:
		kind = "invalid_request_error"
	}
	if p == model.Messages {
		return encode(Object{"type": "error", "error": Object{"type": kind, "message": message}})
	}
	failure := Object{"type": kind, "message": message, "param": nil, "code": nil}
	if code != "" {
		failure["code"] = code
	}
	return encode(Object{"error": failure})
}

// ErrorEvent ends a stream with the error in a JSON body, which is either {"error": {...}} or the error itself.
func ErrorEvent(p model.Protocol, body []byte) []byte {
	failure := json.RawMessage(body)
	if inner := gjson.GetBytes(body, "error"); inner.IsObject() {
		failure = json.RawMessage(inner.Raw)
	} else if inner.Exists() {
		failure = encode(Object{"message": inner.String()})
	}
	var s stream
	switch p {
	case model.Chat:
		return fmt.Appendf(nil, "data: %s\n\n", encode(Object{"error": failure}))
	case model.Responses:
		s.send("response.failed", Object{"response": Object{"status": "failed", "error": failure}})
	default:
		s.send("error", Object{"error": failure})
	}
	return s.frames[0]
}

// ModelList lists models in a shape that the clients of all three protocols read.
func ModelList(names ...string) []byte {
	entries := []Object{}
	for _, name := range names {
		entries = append(entries, Object{
			"id": name, "object": "model", "created": 0, "owned_by": "reprise",
			"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z",
		})
	}
	return encode(Object{"object": "list", "data": entries, "has_more": false})
}
