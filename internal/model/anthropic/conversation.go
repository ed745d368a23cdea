package anthropic

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/wire"
)

// maxBreakpoints is the most cache_control marks that a request may have.
const maxBreakpoints = 4

type message struct {
	Role    string `json:"role"`
	Content []any  `json:"content"`
}

// A conversation builds the messages of a request, and remembers where cache breakpoints could go.
type conversation struct {
	messages []message
	// prefixEnds holds the blocks that the caller marked, and userEnds the last block of each user message.
	prefixEnds, userEnds []wire.Object
}

func (c *conversation) add(m model.Message) {
	blocks := c.blocks(m.Parts)
	switch m.Role {
	case model.Assistant:
		for _, call := range m.ToolCalls {
			blocks = append(blocks, wire.Object{
				"type":  "tool_use",
				"id":    call.ID,
				"name":  call.Name,
				"input": json.RawMessage(call.Arguments),
			})
		}
		c.messages = append(c.messages, message{"assistant", wire.NativeOf(m, model.Messages).Interleave(blocks)})
		return
	case model.ToolResult:
		result := wire.Object{"type": "tool_result", "tool_use_id": m.CallID, "content": blocks}
		if len(blocks) == 1 && blocks[0]["type"] == "text" {
			result["content"] = blocks[0]["text"]
		}
		blocks = []wire.Object{result}
	}
	// A turn's results, and what the user says after them, are one message.
	if n := len(c.messages); n == 0 || c.messages[n-1].Role != "user" {
		c.messages = append(c.messages, message{Role: "user"})
		c.userEnds = append(c.userEnds, nil)
	}
	last := &c.messages[len(c.messages)-1]
	for _, b := range blocks {
		last.Content = append(last.Content, b)
		c.userEnds[len(c.userEnds)-1] = b
	}
}

func (c *conversation) blocks(parts []model.Part) (blocks []wire.Object) {
	for _, p := range parts {
		switch {
		case p.Image != nil:
			source := wire.Object{"type": "base64", "media_type": p.Image.MediaType, "data": p.Image.Data}
			blocks = append(blocks, wire.Object{"type": "image", "source": source})
		case strings.TrimSpace(p.Text) != "": // a blank block is rejected
			blocks = append(blocks, wire.Object{"type": "text", "text": p.Text})
		}
		if p.EndsPrefix && len(blocks) > 0 {
			c.prefixEnds = append(c.prefixEnds, blocks[len(blocks)-1])
		}
	}
	return blocks
}

// markBreakpoints places the limited number of cache breakpoints, most useful first: the end, for the next turn to read; the caller's
// prefixes; the previous end, which the server finds by itself only within 20 blocks; the system prompt. Writing to the cache costs
// extra, so the end of a single question with no tools is not marked.
func (c *conversation) markBreakpoints(system wire.Object, hasTools bool) {
	var marks []wire.Object
	n := len(c.userEnds)
	if hasTools || n > 1 {
		marks = append(marks, c.userEnds[n-1])
	}
	slices.Reverse(c.prefixEnds)
	marks = append(marks, c.prefixEnds...)
	if n > 1 {
		marks = append(marks, c.userEnds[n-2])
	}
	if system != nil {
		marks = append(marks, system)
	}
	for _, block := range marks[:min(len(marks), maxBreakpoints)] {
		block["cache_control"] = wire.Object{"type": "ephemeral"}
	}
}
