// Package wire reads and writes the three protocols' JSON, for the adapters, the
// gateway and the test server alike.
package wire

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/reprise-eval/reprise/internal/model"
)

// Object is a JSON object being built.
type Object = map[string]any

// Native is the content of model.Message.Native.
type Native struct {
	Protocol model.Protocol `json:"protocol"`
	// Reasoning holds the signed blocks of Messages, or the encrypted items of Responses.
	Reasoning []Opaque `json:"reasoning,omitempty"`
	// Phases holds the phase that Responses gave each text part.
	Phases []string `json:"phases,omitempty"`
	// Fields holds what Chat Completions servers add to a message, and CallExtras to each tool call.
	Fields     map[string]json.RawMessage `json:"fields,omitempty"`
	CallExtras map[int]json.RawMessage    `json:"call_extras,omitempty"`
}

// Opaque is a block that must go back unchanged and in its place.
type Opaque struct {
	// After counts the text parts and tool calls before it.
	After int             `json:"after"`
	Block json.RawMessage `json:"block"`
}

// NativeOf returns the vendor-specific data of a turn, or nothing if it came from another protocol.
func NativeOf(m model.Message, p model.Protocol) Native {
	var n Native
	if json.Unmarshal(m.Native, &n) != nil || n.Protocol != p {
		return Native{}
	}
	return n
}

// Interleave inserts the reasoning blocks at their places among a turn's other blocks. Trailing reasoning is left out, since both vendors
// reject a turn that ends in it.
func (n Native) Interleave(blocks []Object) []any {
	var all []any
	rest := n.Reasoning
	for i, b := range blocks {
		for len(rest) > 0 && rest[0].After <= i {
			all = append(all, rest[0].Block)
			rest = rest[1:]
		}
		all = append(all, b)
	}
	return all
}

func (n Native) encode() json.RawMessage {
	hasPhase := slices.ContainsFunc(n.Phases, func(p string) bool { return p != "" })
	if len(n.Reasoning)+len(n.Fields)+len(n.CallExtras) == 0 && !hasPhase {
		return nil
	}
	return encode(n)
}

// DataURL encodes an image as a data: URL, as OpenAI's protocols take it.
func DataURL(image *model.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func newID(prefix string) string { return prefix + rand.Text()[:24] }

// encode is for values made of strings, numbers and valid JSON, which cannot fail.
func encode(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}
