package vendors

import (
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
)

// The adapter and the test server share a codec, so the vendor's own reader vouches for it.
func TestFullOpenAISDKReadsTheTestServer(t *testing.T) {
	const arguments = `{"command":"ls"}`
	a := modeltest.Tool("bash", arguments)
	a.Text = "hello"
	a.Reasoning = "hmm"
	a.Usage = &model.Usage{Input: 1000, CacheRead: 800, Output: 9}
	options := []option.RequestOption{option.WithBaseURL(modeltest.Start(t, modeltest.Sequence(a)).URL + "/v1"), option.WithAPIKey("k")}

	var chat sdk.ChatCompletionAccumulator
	chats := sdk.NewChatCompletionService(options...)
	chunks := chats.NewStreaming(t.Context(), sdk.ChatCompletionNewParams{
		Model: "m", Messages: []sdk.ChatCompletionMessageParamUnion{sdk.UserMessage("hi")},
		StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)},
	})
	for chunks.Next() {
		chat.AddChunk(chunks.Current())
	}
	if err := chunks.Err(); err != nil {
		t.Fatal(err)
	}
	if m, u := chat.Choices[0].Message, chat.Usage; m.Content != "hello" || m.ToolCalls[0].Function.Arguments != arguments ||
		u.PromptTokens != 1000 || u.PromptTokensDetails.CachedTokens != 800 || u.CompletionTokens != 9 {
		t.Errorf("read %+v", chat.ChatCompletion)
	}

	service := responses.NewResponseService(options...)
	events := service.NewStreaming(t.Context(), responses.ResponseNewParams{
		Model: "m",
		Input: responses.ResponseNewParamsInputUnion{OfString: sdk.String("hi")},
	})
	var text, written string
	var last responses.Response
	for events.Next() {
		switch e := events.Current().AsAny().(type) {
		case responses.ResponseTextDeltaEvent:
			text += e.Delta
		case responses.ResponseFunctionCallArgumentsDeltaEvent:
			written += e.Delta
		case responses.ResponseCompletedEvent:
			last = e.Response
		case nil:
			t.Errorf("unknown event %s", events.Current().Type)
		}
	}
	if events.Err() != nil || text != "hello" || written != arguments || last.OutputText() != "hello" ||
		last.Output[0].AsReasoning().Summary[0].Text != "hmm" || last.Usage.InputTokensDetails.CachedTokens != 800 {
		t.Errorf("read %q, %q, %s: %v", text, written, last.RawJSON(), events.Err())
	}
}
