package vendors

import (
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
)

// The adapter and the test server share a codec, so the vendor's own reader vouches for it.
func TestFullAnthropicSDKReadsTheTestServer(t *testing.T) {
	a := modeltest.Tool("bash", `{"command":"ls"}`)
	a.Text = "hello"
	a.Reasoning = "hmm"
	a.Usage = &model.Usage{Input: 1000, CacheRead: 800, CacheWrite: 50, Output: 9}
	s := modeltest.Start(t, modeltest.Sequence(a))
	client := sdk.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(s.URL), option.WithAPIKey("k"))
	params := sdk.MessageNewParams{Model: "m", MaxTokens: 100, Messages: []sdk.MessageParam{sdk.NewUserMessage(sdk.NewTextBlock("hi"))}}

	var streamed sdk.Message
	stream := client.Messages.NewStreaming(t.Context(), params)
	for stream.Next() {
		if err := streamed.Accumulate(stream.Current()); err != nil {
			t.Fatal(err)
		}
	}
	if err := stream.Err(); err != nil {
		t.Fatal(err)
	}
	params.Messages = append(params.Messages, streamed.ToParam(),
		sdk.NewUserMessage(sdk.NewToolResultBlock(streamed.Content[2].ID, "out", false)))
	plain, err := client.Messages.New(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range []sdk.Message{streamed, *plain} {
		c, u := m.Content, m.Usage
		if c[0].Thinking != "hmm" || c[1].Text != "hello" || string(c[2].Input) != `{"command":"ls"}` ||
			m.StopReason != sdk.StopReasonToolUse ||
			u.InputTokens != 150 || u.CacheReadInputTokens != 800 || u.CacheCreationInputTokens != 50 || u.OutputTokens != 9 {
			t.Errorf("read %s", m.RawJSON())
		}
	}
}
