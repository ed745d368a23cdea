package modeltest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/model"
)

func TestMalformedRequestsAreRejected(t *testing.T) {
	const mark = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
	header := http.Header{"Content-Type": {"application/json"}, "Anthropic-Version": {"2023-06-01"}}
	for _, c := range []struct {
		protocol     model.Protocol
		fields, want string
	}{
		{model.Chat, `"messages":[{"role":"tool","tool_call_id":"a","content":""}]`, "answers no open tool call"},
		{model.Chat, `"messages":[{"role":"assistant"}]`, "needs content"},
		{model.Chat, `"messages":[{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{"}}]}]`, "not JSON"},
		{model.Responses, `"input":[{"type":"function_call","call_id":"a","name":"f"}]`, "not followed by their results"},
		{model.Responses, `"input":[{"type":"reasoning","summary":[]}]`, "could not be verified"},
		{model.Messages, `"messages":[{"role":"user","content":"x"}]`, "max_tokens"},
		{model.Messages, `"max_tokens":1,"messages":[{"role":"user","content":[{"type":"text","text":" "}]}]`, "white space"},
		{
			model.Messages,
			`"max_tokens":1,"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"x","signature":"y"}]}]`,
			"signature",
		},
		{
			model.Messages,
			`"max_tokens":1,"system":[` + mark + `],"messages":[{"role":"user","content":[` + strings.Repeat(mark+",", 3) + mark + `]}]`,
			"found 5",
		},
	} {
		if err := validate(c.protocol, header, []byte(`{"model":"m",`+c.fields+`}`)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.fields, err, c.want)
		}
	}
}
