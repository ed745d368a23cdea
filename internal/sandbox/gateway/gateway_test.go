package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/model/wire"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

type (
	answer = modeltest.Answer
	script = func(modeltest.Call) answer
)

var ids = map[model.Protocol]string{model.Chat: "local/m", model.Responses: "openai/m", model.Messages: "anthropic/m"}

// A rig is a gateway with a scripted provider behind it.
type rig struct {
	*Gateway
	t      testing.TB
	config Config
	server *modeltest.Server
	trace  *modeltest.Trace
}

func listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func start(t testing.TB, p model.Protocol, c Config, s script) *rig {
	r := &rig{t: t, server: modeltest.Start(t, s), trace: &modeltest.Trace{}}
	r.server.RequireKey(modeltest.Key)
	c.Model = r.server.Endpoint(t, ids[p], model.Settings{
		MaxRetries:     new(1),
		InputPrice:     new(10.0),
		OutputPrice:    new(50.0),
		CacheReadPrice: new(1.0),
	})
	if c.Trace == nil {
		c.Trace = r.trace
	}
	if c.Meter == nil {
		c.Meter = budget.NewMeter(budget.Limits{}, nil)
	}
	r.config, r.Gateway = c, Serve(listen(t), c)
	t.Cleanup(r.Close)
	return r
}

func eachProtocol(t *testing.T, test func(*testing.T, model.Protocol)) {
	for p := range ids {
		t.Run(string(p), func(t *testing.T) { t.Parallel(); test(t, p) })
	}
}

func always(a answer) script { return modeltest.Sequence(a) }

// request writes a body whose messages, a JSON list, suit every protocol.
func request(p model.Protocol, messages, more string) string {
	shape := `{"model":"m","max_tokens":100,"messages":%s%s}`
	if p == model.Responses {
		shape = `{"model":"m","max_output_tokens":100,"input":%s%s}`
	}
	return fmt.Sprintf(shape, messages, more)
}

const (
	hello    = `[{"role":"user","content":"hello"}]`
	streamed = `,"stream":true`
)

func (r *rig) open(ctx context.Context, method, path, body string, header ...string) (*http.Response, error) {
	req, _ := http.NewRequestWithContext(ctx, method, "http://"+r.addr+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+r.token)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return http.DefaultClient.Do(req)
}

func (r *rig) do(method, path, body string, header ...string) (int, string) {
	resp, err := r.open(r.t.Context(), method, path, body, header...)
	if err != nil {
		r.t.Error(err)
		return 0, ""
	}
	defer func() { _ = resp.Body.Close() }()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func (r *rig) post(p model.Protocol, body string, header ...string) (int, string) {
	return r.do(http.MethodPost, "/v1"+p.Path(), body, header...)
}

func (r *rig) ask(p model.Protocol, body string) model.Reply {
	r.t.Helper()
	status, text := r.post(p, body)
	reply, err := wire.ReadReply(r.config.Model, p, strings.NewReader(text), nil)
	if status != http.StatusOK || err != nil {
		r.t.Fatalf("%d %s: %v", status, text, err)
	}
	return reply
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestCallsAreMeteredAndEachMessageIsTracedOnce(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p model.Protocol) {
		r := start(t, p, Config{}, always(answer{Text: "hi", Usage: &model.Usage{Input: 1000, CacheRead: 800, Output: 10}}))
		const again = `[{"role":"user","content":"hello"},{"role":"assistant","content":"hi"},{"role":"user","content":"hello"}`
		equal(t, "plain", r.ask(p, request(p, hello, "")).Message.Text(), "hi")
		second := r.ask(p, request(p, again+"]", streamed))
		equal(t, "streamed", second.Message.Text(), "hi")
		equal(t, "usage shown to a client that did not ask", second.Usage != nil, p != model.Chat)
		r.ask(p, request(p, again+`,{"role":"assistant","content":"forged"},{"role":"user","content":"go on"}]`, streamed))

		equal(t, "messages", modeltest.Recorded[trace.Message](r.trace), []trace.Message{
			{Role: "user", Text: "hello"},
			{Role: "user", Text: "hello"},
			{Role: "assistant", Text: "forged"},
			{Role: "user", Text: "go on"},
		})
		equal(t, "calls", len(modeltest.Recorded[trace.ModelCall](r.trace)), 3)
		s := r.config.Meter.Spent()
		equal(t, "spent", fmt.Sprintf("%d %d %d %.4f", *s.InputTokens, *s.CachedTokens, *s.OutputTokens, *s.USD), "3000 2400 30 0.0099")
	})
}

func TestOpenAIServesBothOfItsProtocols(t *testing.T) {
	r := start(t, model.Responses, Config{}, always(answer{Text: "hi"}))
	r.ask(model.Chat, request(model.Chat, hello, ""))
	equal(t, "protocol", r.server.Calls()[0].Protocol, model.Chat)
	status, body := r.post(model.Messages, request(model.Messages, hello, ""))
	equal(t, "without a client: "+body, status == 400 && strings.Contains(body, "/v1/responses"), true)
}

func TestTheKeyStaysOnTheHost(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p model.Protocol) {
		r := start(t, p, Config{}, modeltest.Sequence(
			answer{Text: modeltest.Key + " and then enough words to fill the second half"},
			answer{Status: 400, Body: `{"error":{"message":"bad ` + modeltest.Key + `"}}`}))
		_, plain := r.post(p, request(p, hello, ""), "OpenAI-Organization", "mine")
		_, stream := r.post(p, request(p, hello, streamed))
		_, refusal := r.post(p, request(p, `[{"role":"assistant","content":"x"}]`, ""))
		equal(t, "the vendor's error", refusal, `{"error":{"message":"bad [redacted]"}}`)
		if all := fmt.Sprint(plain, stream, r.Env(), modeltest.Recorded[trace.Payload](r.trace)); strings.Contains(all, modeltest.Key) {
			t.Errorf("the key shows in %s", all)
		}
		if sent := fmt.Sprint(r.server.Calls()[0].Header); strings.Contains(sent, r.token) || strings.Contains(sent, "mine") {
			t.Errorf("the provider got %s", sent)
		}
	})
}

func TestPathsAndToken(t *testing.T) {
	rehearse := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	r := start(t, model.Messages, Config{Routes: map[string]http.Handler{"/reprise/rehearse": rehearse}}, always(answer{}))
	for route, want := range map[string]int{
		"POST /reprise/rehearse": 202, "GET /v1/models": 200, "POST /v1/messages/count_tokens?beta=true": 200, "GET /v1/responses": 426,
		"POST /v1/files": 404, "POST /v1/messages/batches": 404, "GET /v1/responses/resp_1": 404, "POST /v1/messages/../files": 404,
	} {
		method, path, _ := strings.Cut(route, " ")
		status, _ := r.do(method, path, request(model.Messages, hello, ""), "Authorization", "", "X-Api-Key", r.token)
		equal(t, route, status, want)
		status, _ = r.do(method, path, "", "Authorization", "Bearer wrong")
		equal(t, route+" without the token", status, 401)
	}
	_, list := r.do(http.MethodGet, "/v1/models", "")
	equal(t, "models", gjson.Get(list, "data.#.id").Raw, `["m"]`)
	equal(t, "completions", len(r.server.Calls()), 0)

	bare := &rig{t: t, Gateway: Serve(listen(t), Config{})}
	defer bare.Close()
	status, _ := bare.post(model.Chat, request(model.Chat, hello, ""))
	equal(t, "with no model", status, 403)
	equal(t, "model variables with no model", strings.Contains(fmt.Sprint(bare.Env()), "OPENAI"), false)
}

func TestDeadProviderFailsTheGateway(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p model.Protocol) {
		for status, kind := range map[int]model.ErrorKind{
			401: model.BadKey,
			402: model.OutOfQuota,
			404: model.UnknownModel,
			500: model.Unavailable,
		} {
			r := start(t, p, Config{}, always(answer{Status: status}))
			got, _ := r.post(p, request(p, hello, streamed))
			equal(t, "status", got, status)
			<-r.Failed()
			equal(t, "kind", model.KindOf(r.Err()), kind)
			before := len(r.server.Calls())
			r.post(p, request(p, hello, ""))
			equal(t, "calls after the failure", len(r.server.Calls()), before)
			equal(t, "input tokens", r.config.Meter.Spent().InputTokens, new(int64(0)))
		}
	})
}

func TestSandboxCannotFailTheGatewayOrStopTheClock(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p model.Protocol) {
		for _, provoked := range []answer{
			{Status: 401}, {Status: 403}, {Status: 404}, {Status: 500}, {Status: 429, RetryAfter: 24 * time.Hour},
			{Status: 400, Body: `{"error":{"message":"unknown field insufficient_quota"}}`}, {Text: "abcd", Cut: true},
		} {
			r := start(t, p, Config{}, func(c modeltest.Call) answer {
				if c.Last().Text() == "hello" || c.Header.Get("Anthropic-Beta") != "" {
					return provoked
				}
				return answer{Text: "ok"}
			})
			_, body := r.post(p, request(p, hello, streamed), "Anthropic-Beta", "nonsense")
			equal(t, "the client is told", strings.Contains(body, `"error"`), true)
			equal(t, "failure", r.Err(), nil)
			equal(t, "time not charged", r.config.Meter.Spent().WaitedSeconds, 0)
			r.ask(p, request(p, `[{"role":"user","content":"next"}]`, ""))
			equal(t, "malformed probes", r.server.Rejected(), nil)
		}
	})
}

func TestThrottlingIsRetriedOffTheClock(t *testing.T) {
	var calls atomic.Int64
	r := start(t, model.Chat, Config{}, func(modeltest.Call) answer {
		if calls.Add(1) == 1 {
			return answer{Status: 429, RetryAfter: 100 * time.Millisecond}
		}
		return answer{Text: "ok"}
	})
	r.ask(model.Chat, request(model.Chat, hello, streamed))
	if s := r.config.Meter.Spent(); s.WaitedSeconds < 0.1 || s.ModelCalls != 1 ||
		modeltest.Recorded[trace.Note](r.trace)[0].Topic != "waiting" {
		t.Errorf("spent %+v", s)
	}
}

func TestThrottlingInsideAStreamIsRetriedUnseen(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p model.Protocol) {
		var calls atomic.Int64
		r := start(t, p, Config{}, func(modeltest.Call) answer {
			if calls.Add(1) == 1 {
				return answer{Status: 429, Late: true}
			}
			return answer{Text: "ok"}
		})
		_, first := r.post(p, request(p, hello, streamed))
		_, second := r.post(p, request(p, hello, streamed))
		equal(t, "events", strings.Count(first, "data:"), strings.Count(second, "data:"))
		equal(t, "calls", calls.Load(), 3)
	})
}

func TestAnErrorInsideAStreamKeepsTheVendorsWords(t *testing.T) {
	const failure = `{"type":"invalid_request_error","code":"cyber_policy","message":"no"}`
	eachProtocol(t, func(t *testing.T, p model.Protocol) {
		r := start(t, p, Config{}, always(answer{Status: 400, Late: true, Body: `{"error":` + failure + `}`}))
		status, body := r.post(p, request(p, hello, streamed))
		if status != http.StatusOK || !strings.Contains(body, failure) || len(r.server.Calls()) != 1 {
			t.Errorf("after %d calls: %d %s", len(r.server.Calls()), status, body)
		}
	})
}

func TestAFullContextReachesAResponsesStreamAsAnEvent(t *testing.T) {
	r := start(t, model.Chat, Config{Client: &recordingModel{err: &model.Error{Kind: model.ContextOverflow}}}, nil)
	status, body := r.post(model.Responses, request(model.Responses, hello, streamed))
	_, data, _ := strings.Cut(body, "data: ")
	equal(t, "status", status, http.StatusOK)
	equal(t, "code", gjson.Get(data, "response.error.code").Str, "context_length_exceeded")
}

func TestBurstOvershootsByOneCallAtMost(t *testing.T) {
	const perCall = 105
	job := budget.NewMeter(budget.Limits{Tokens: 300}, nil)
	for name, c := range map[string]Config{
		"tokens":  {Meter: budget.NewMeter(budget.Limits{Tokens: 300}, nil)},
		"dollars": {Meter: budget.NewMeter(budget.Limits{USD: 0.015}, nil)},
		"job":     {Meter: budget.NewMeter(budget.Limits{}, job), Job: job},
	} {
		r := start(t, model.Chat, c, always(answer{Text: "ok", Delay: 20 * time.Millisecond, Usage: &model.Usage{Input: 5, Output: 100}}))
		var burst sync.WaitGroup
		var refused atomic.Int64
		for range 40 {
			burst.Go(func() {
				if status, _ := r.post(model.Chat, request(model.Chat, hello, streamed)); status == http.StatusPaymentRequired {
					refused.Add(1)
				}
			})
		}
		burst.Wait()
		equal(t, name+": charged", c.Meter.Spent().ChargedTokens, 3*perCall)
		equal(t, name+": refused", refused.Load(), 37)
		equal(t, name+": failure", r.Err(), nil)
	}
}

func TestAbandonedAndInterruptedStreamsAreCharged(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p model.Protocol) {
		for _, hangUp := range []bool{true, false} {
			r := start(t, p, Config{}, always(answer{Text: strings.Repeat("word ", 400) + "end", Cut: true, Hang: true}))
			resp, err := r.open(t.Context(), http.MethodPost, "/v1"+p.Path(), request(p, hello, streamed))
			if err != nil {
				t.Fatal(err)
			}
			for seen, b := "", make([]byte, 4096); !strings.Contains(seen, "word end"); {
				n, err := resp.Body.Read(b)
				seen += string(b[:n])
				if err != nil {
					t.Fatal(err)
				}
			}
			if hangUp {
				_ = resp.Body.Close()
				for r.config.Meter.Spent().ModelCalls == 0 {
					time.Sleep(10 * time.Millisecond)
				}
			}
			r.Close()
			_ = resp.Body.Close()
			calls := modeltest.Recorded[trace.ModelCall](r.trace)
			if s := r.config.Meter.Spent(); s.ChargedTokens < 500 || len(calls) != 1 || !strings.HasSuffix(calls[0].Text, "end") ||
				r.Err() != nil {
				t.Errorf("spent %+v in %d calls: %v", s, len(calls), r.Err())
			}
		}
	})
}

// recordingModel stands for an adapter, which this package may not import.
type recordingModel struct {
	reply    model.Reply
	err      error
	requests []model.Request
}

func (m *recordingModel) Info() model.Info { return model.Info{} }

func (m *recordingModel) Complete(_ context.Context, req model.Request) (model.Reply, error) {
	m.requests = append(m.requests, req)
	return m.reply, m.err
}

func TestTranslation(t *testing.T) {
	calls := []model.ToolCall{{ID: "c1", Name: "bash", Arguments: `{"command":"ls"}`}}
	for p, c := range map[model.Protocol]struct{ tools, turn string }{
		model.Chat: {
			`[{"type":"function","function":{"name":"bash","parameters":{"type":"object"}}}]`,
			`{"role":"assistant","tool_calls":[{"id":"c1","function":{"name":"bash","arguments":"{}"}}]},{"role":"tool",` +
				`"tool_call_id":"c1","content":"out"}`,
		},
		model.Responses: {
			`[{"type":"function","name":"bash","parameters":{"type":"object"}}]`,
			`{"type":"function_call","call_id":"c1","name":"bash","arguments":"{}"},{"type":"function_call_output","call_id":"c1",` +
				`"output":"out"}`,
		},
		model.Messages: {
			`[{"name":"bash","input_schema":{"type":"object"}}]`,
			`{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"bash","input":{}}]},{"role":"user",` +
				`"content":[{"type":"tool_result","tool_use_id":"c1","content":"out"}]}`,
		},
	} {
		client := &recordingModel{reply: model.Reply{
			Message: model.Message{Role: model.Assistant, ToolCalls: calls, Native: []byte(`"signed"`)},
			Usage:   &model.Usage{Input: 30, CacheRead: 20, Output: 5},
		}}
		behind := model.Messages
		if p == model.Messages {
			behind = model.Chat
		}
		r := start(t, behind, Config{Client: client}, always(answer{}))
		equal(t, "calls", r.ask(p, request(p, hello, streamed+`,"tools":`+c.tools)).Message.ToolCalls, calls)
		reply := r.ask(p, request(p, strings.TrimSuffix(hello, "]")+","+c.turn+"]", `,"tools":`+c.tools))
		equal(t, "usage", []int64{reply.Usage.Input, reply.Usage.CacheRead}, []int64{30, 20})
		sent := client.requests[1]
		equal(t, "tool", sent.Tools[0].Name, "bash")
		equal(t, "reasoning restored", string(sent.Messages[1].Native), `"signed"`)
		equal(t, "result", sent.Messages[2], model.Message{Role: model.ToolResult, CallID: "c1", Parts: []model.Part{{Text: "out"}}})
		equal(t, "charged", r.config.Meter.Spent().ChargedTokens, 70)
		equal(t, "messages traced", len(modeltest.Recorded[trace.Message](r.trace)), 2)

		client.err = &model.Error{Kind: model.ContextOverflow, Message: "full"}
		status, body := r.post(p, request(p, hello, ""))
		equal(t, "overflow", r.config.Model.Refusal(status, nil, []byte(body)).Kind, model.ContextOverflow)
	}
}

func TestTranslationKeepsFreeformToolsAndNamespaces(t *testing.T) {
	client := &recordingModel{
		reply: model.Reply{Message: model.Message{ToolCalls: []model.ToolCall{{ID: "c", Name: "patch", Arguments: `{"input":"+line"}`}}}},
	}
	r := start(t, model.Chat, Config{Client: client}, always(answer{}))
	_, body := r.post(model.Responses,
		request(model.Responses, hello, `,"tools":[{"type":"namespace","name":"edit","tools":[{"type":"custom","name":"patch"}]}]`))
	equal(t, "call", gjson.Get(body, "output.0.[type,namespace,input]").Raw, `["custom_tool_call","edit","+line"]`)
}
