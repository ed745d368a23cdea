package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task/network"
)

func TestSideDoors(t *testing.T) {
	const (
		never = iota
		onlyPublic
		anywhere
	)
	content := func(block string) string { return `[{"role":"user","content":[` + block + `]}]` }
	cases := []struct {
		protocol       model.Protocol
		messages, more string
		served         int
	}{
		{model.Chat, hello, `,"model":"other"`, never},
		{model.Chat, hello, `,"Model":"other"`, never},
		{model.Chat, hello, `,"mod\u0065l":"other"`, never},
		{model.Chat, hello, `,"meſſages":[]`, never},
		{model.Chat, hello, `,"models":["other"]`, never},
		{model.Chat, hello, `,"n":50`, never},
		{model.Chat, hello, `,"stream":"true"`, never},
		{model.Chat, hello, `,"web_search_options":{}`, onlyPublic},
		{model.Chat, hello, `,"plugins":[{"id":"web"}]`, onlyPublic},
		{model.Chat, hello, `,"tools":[{"google_search":{}}]`, onlyPublic},
		{model.Chat, content(`{"type":"image_url","image_url":{"url":"https://a.test/x.png"}}`), "", onlyPublic},
		{model.Chat, content(`{"video_url":"https://a.test/x"}`), "", onlyPublic},
		{model.Chat, content(`{"type":"file","file":{"file_data":"https://a.test/x.pdf"}}`), "", onlyPublic},
		{model.Chat, content(`{"type":"image_url","image_url":{"url":"file:///canary"}}`), "", never},
		{model.Chat, content(`{"type":"image_url","image_url":"http://db.internal/x"}`), "", never},
		{model.Chat, content(`{"type":"image_url","image_url":{"url":"data:,","URL":"https://a.test"}}`), "", never},
		{model.Chat, content(`{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}`), "", anywhere},
		{model.Responses, hello, `,"background":true`, never},
		{model.Responses, hello, `,"previous_response_id":"resp_1"`, onlyPublic},
		{model.Responses, hello, `,"previous_response_id":null,"background":false`, anywhere},
		{model.Responses, hello, `,"tools":[{"type":"web_search"}]`, onlyPublic},
		{model.Responses, hello, `,"tools":[{"type":"invented_next_year"}]`, onlyPublic},
		{model.Responses, hello, `,"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]`, onlyPublic},
		{model.Responses, hello, `,"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`, onlyPublic},
		{model.Responses, hello, `,"tools":[{"type":"function","name":"f","type":"web_search"}]`, never},
		{model.Responses, hello, `,"tools":[{"type":"function","name":"f","parameters":{"properties":{"URL":{"type":"url"}}}}]`, anywhere},
		{model.Responses, `[{"type":"additional_tools","tools":[{"type":"web_search"}]}]`, "", onlyPublic},
		{model.Responses, `[{"id":"msg_1"}]`, "", onlyPublic},
		{model.Responses, content(`{"type":"input_file","file_id":"file-1"}`), "", onlyPublic},
		{model.Responses, content(`{"type":"input_file","file_url":"https://a.test/x.pdf"}`), "", onlyPublic},
		{model.Messages, hello, `,"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]`, onlyPublic},
		{model.Messages, hello, `,"tools":[{"type":"advisor_20260301","model":"other"}]`, never},
		{
			model.Messages, hello,
			`,"tools":[{"type":"bash_20250124","name":"bash"},{"name":"web_search","input_schema":{"type":"object"}}]`,
			anywhere,
		},
		{model.Messages, hello, `,"mcp_servers":[{"url":"https://a.test"}]`, onlyPublic},
		{
			model.Messages,
			content(`{"type":"document","source":{"type":"content","content":[{"type":"image","source":{"type":"url",` +
				`"url":"https://a.test"}}]}}`),
			"", onlyPublic,
		},
		{model.Messages, content(`{"type":"image","source":{"type":"file","file_id":"f"}}`), "", onlyPublic},
		{
			model.Messages,
			content(`{"type":"document","source":{"type":"text","media_type":"text/plain","data":"see https://a.test"}}`), "",
			anywhere,
		},
		{model.Messages, content(`{"type":"text","text":"see https://a.test"}`), "", anywhere},
		{model.Messages, strings.Repeat(`[{"content":`, 50) + `""` + strings.Repeat(`}]`, 50), "", never},
		{model.Messages, strings.Repeat(`[`, 1<<20), "", never},
	}
	for _, mode := range []network.Mode{network.None, network.Allowlist, network.Public} {
		for _, c := range cases {
			r := start(t, c.protocol, Config{Policy: network.Policy{Mode: mode, Hosts: []string{"a.test"}}}, always(answer{Text: "ok"}))
			status, body := r.post(c.protocol, request(c.protocol, c.messages, c.more))
			served := c.served == anywhere || c.served == onlyPublic && mode == network.Public
			reached := len(r.server.Calls())+len(r.server.Rejected()) > 0
			noted := len(modeltest.Recorded[trace.Note](r.trace)) > 0
			if (status == http.StatusOK) != served || reached != served || noted == served {
				t.Errorf("%s, %.100s %s: %d %s", mode, c.messages, c.more, status, body)
			}
			r.Close()
			r.server.Close()
		}
	}
}

func TestOnlyTheConfiguredModelIsServed(t *testing.T) {
	r := start(t, model.Chat, Config{}, always(answer{Text: "ok"}))
	for name, want := range map[string]int{"m": 200, "local/m": 200, "M": 403, "m:online": 403, "other": 403} {
		status, _ := r.post(model.Chat, `{"model":"`+name+`","messages":`+hello+`}`)
		equal(t, name, status, want)
	}
	for _, c := range r.server.Calls() {
		equal(t, "name on the wire", c.Model, "m")
	}
}

func TestUnknownFieldsAreDroppedAndTheRestIsUntouched(t *testing.T) {
	const tools = `[{"type":"function","function":{"name":"f","parameters":{"properties":{"z":{}, "a":{"const":1.10}}}}}]`
	r := start(t, model.Chat, Config{}, always(answer{Text: "ok"}))
	r.config.Model.Info.Params = map[string]any{"effort": "low", "temperature": 0.25}
	r.ask(model.Chat, " \n"+request(model.Chat, hello,
		streamed+`,"stream_options":{"include_usage":false},"service_tier":"priority","temperature":1,"tools":`+tools))
	sent := gjson.GetBytes(r.server.Calls()[0].Body, "[tools,service_tier,stream_options.include_usage,temperature,reasoning_effort]")
	equal(t, "sent", sent.Raw, "["+tools+`,true,0.25,"low"]`)
	equal(t, "note", modeltest.Recorded[trace.Note](r.trace)[0].Topic, "dropped")
}
