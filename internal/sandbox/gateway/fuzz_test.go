package gateway

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/reprise-eval/reprise/internal/model"
)

// What passes the screen has only known fields as another parser reads it, and passes again.
func FuzzScreen(f *testing.F) {
	f.Add(uint8(0), `{"model":"m","messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,`+
		`AA=="}}]}],"x":1}`)
	f.Add(uint8(1), `{"input":"a","tools":[{"type":"function","name":"b"}],"b\u0061ckground":false}`)
	f.Add(uint8(2), `{"messages":[],"tools":[{"type":"bash_20250124"}],"container":null}`)
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		p := []model.Protocol{model.Chat, model.Responses, model.Messages}[which%3]
		fields, _, err := screen(p, body, false)
		if err != nil {
			return
		}
		sent, err := json.Marshal(fields)
		var seen map[string]json.RawMessage
		if err != nil || json.Unmarshal(sent, &seen) != nil {
			t.Fatalf("%s: %v", sent, err)
		}
		for key := range seen {
			if !slices.Contains(passed[p], key) {
				t.Errorf("%q passed", key)
			}
		}
		if _, dropped, err := screen(p, string(sent), false); err != nil || len(dropped) > 0 {
			t.Errorf("%s: the second time, %q and %v", sent, dropped, err)
		}
	})
}
