package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash/maphash"
	"strings"
	"sync"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record/trace"
)

const (
	// Past these, history starts afresh: messages are then recorded a second time, and old reasoning is not sent back.
	maxRemembered  = 1 << 18
	maxNativeBytes = 64 << 20
)

// A fingerprint is keyed by a seed that the sandbox never learns, so it cannot hide a message behind a collision.
type fingerprint uint64

// history records each message once, although every call repeats the conversation.
type history struct {
	trace trace.Recorder
	seed  maphash.Seed

	mu sync.Mutex
	// seen holds how often a message has occurred within one request, at most.
	seen        map[fingerprint]int
	natives     map[fingerprint]json.RawMessage
	nativeBytes int
}

func newHistory(rec trace.Recorder) *history {
	return &history{trace: rec, seed: maphash.MakeSeed(), seen: map[fingerprint]int{}, natives: map[fingerprint]json.RawMessage{}}
}

// fingerprint hashes a message. It leaves out reasoning and arguments, which clients drop and rewrite.
func (h *history) fingerprint(m model.Message) fingerprint {
	var sum maphash.Hash
	sum.SetSeed(h.seed)
	field := func(s string) {
		maphash.WriteComparable(&sum, len(s))
		_, _ = sum.WriteString(s)
	}
	field(string(m.Role))
	field(m.CallID)
	field(strings.TrimSpace(m.Text()))
	for _, p := range m.Parts {
		if p.Image != nil {
			maphash.WriteComparable(&sum, maphash.Bytes(h.seed, p.Image.Data))
		}
	}
	for _, c := range m.ToolCalls {
		field(c.ID)
		field(c.Name)
	}
	return fingerprint(sum.Sum64())
}

// isNew reports whether a message has not yet occurred this often, and remembers that it has.
func (h *history) isNew(f fingerprint, occurrence int) bool {
	if h.seen[f] >= occurrence {
		return false
	}
	if len(h.seen) >= maxRemembered {
		clear(h.seen)
	}
	h.seen[f] = occurrence
	return true
}

// record writes to the trace those of a request's messages that it does not hold yet.
func (h *history) record(req model.Request) {
	messages := req.Messages
	if req.System != "" {
		messages = append([]model.Message{{Role: "system", Parts: []model.Part{{Text: req.System}}}}, messages...)
	}
	prints := make([]fingerprint, len(messages))
	for i, m := range messages {
		prints[i] = h.fingerprint(m)
	}
	occurrences := map[fingerprint]int{}
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, f := range prints {
		occurrences[f]++
		if h.isNew(f, occurrences[f]) {
			h.trace.Record(event(messages[i]))
		}
	}
}

// event converts a message for the trace, with its images as hashes.
func event(m model.Message) trace.Message {
	e := trace.Message{Role: string(m.Role), CallID: m.CallID}
	var lines []string
	for _, p := range m.Parts {
		if p.Image != nil {
			sum := sha256.Sum256(p.Image.Data)
			e.Images = append(e.Images, hex.EncodeToString(sum[:]))
		} else {
			lines = append(lines, p.Text)
		}
	}
	for _, c := range m.ToolCalls {
		lines = append(lines, c.Name+" "+c.Arguments)
	}
	e.Text = strings.Join(lines, "\n")
	return e
}

// remember marks a reply as seen. Its ModelCall event holds it, so it is not recorded again when the client sends it back.
func (h *history) remember(reply model.Message) {
	f := h.fingerprint(reply)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.isNew(f, h.seen[f]+1)
}

// keepNative holds a turn's signed reasoning, which a client of another protocol cannot carry.
func (h *history) keepNative(reply model.Message) {
	if reply.Native == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.nativeBytes += len(reply.Native)
	if h.nativeBytes > maxNativeBytes {
		clear(h.natives)
		h.nativeBytes = len(reply.Native)
	}
	h.natives[h.fingerprint(reply)] = reply.Native
}

// native returns what keepNative holds for a turn, if anything.
func (h *history) native(turn model.Message) json.RawMessage {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.natives[h.fingerprint(turn)]
}

// noteOnce writes a note to the trace, unless the same text was noted before.
func (h *history) noteOnce(topic, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.isNew(fingerprint(maphash.String(h.seed, text)), 1) {
		h.trace.Record(trace.Note{Topic: topic, Text: text})
	}
}
