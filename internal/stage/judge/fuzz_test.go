package judge

import (
	"encoding/json"
	"strings"
	"testing"
)

// Every entry that is taken from a judge's reply stands in it, whole.
func FuzzAnswers(f *testing.F) {
	f.Add(`Thinking. {"verdicts": [{"id": "1", "met": true, "met": false, "reason": "\"verdicts\": ["}, 3]} "verdicts": [{"id": "2"`)
	f.Fuzz(func(t *testing.T, reply string) {
		found := readAnswers(reply)
		for id, entries := range found {
			_, _ = found.on(id)
			for _, e := range entries {
				if !strings.Contains(reply, e.text) || !json.Valid([]byte(e.text)) {
					t.Errorf("got %q", e.text)
				}
			}
		}
	})
}
