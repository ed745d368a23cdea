package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/record/result"
)

// progress is what a built-in agent keeps besides its conversation.
type progress struct {
	Replies int `json:"replies"`
	// Idle counts the latest replies that called no tool, and Background the commands started in the background.
	Idle       int           `json:"idle"`
	Background int           `json:"background"`
	Ending     result.Ending `json:"ending"`

	Plan      string     `json:"plan"`
	Rehearsed *Rehearsal `json:"rehearsed"`
	SendBacks int        `json:"send_backs"`
}

// A state is what a built-in agent saves in a checkpoint.
type state struct {
	progress
	Conversation toolloop.Conversation `json:"conversation"`
}

// begin opens the conversation, or takes it up where the checkpoint left it.
func (a *attempt) begin() error {
	if a.Resumed == nil {
		a.loop.Say(a.Brief)
		return nil
	}
	var s state
	if err := json.Unmarshal(a.Resumed, &s); err != nil {
		return fmt.Errorf("the agent's checkpoint is damaged: %w", err)
	}
	a.progress = s.progress
	a.loop.Continue(s.Conversation)
	return nil
}

func (a *attempt) checkpoint(ctx context.Context) error {
	if a.Checkpoint == nil {
		return nil
	}
	return a.Checkpoint(ctx, state{a.progress, a.loop.Conversation()})
}

// footer returns the text that ends each message to the model: the budget left and, once, the notice of a restart.
// The notice is not sent sooner, because the first request after a checkpoint must be unchanged for its reply to be reused.
func (a *attempt) footer() (text string) {
	if a.Notice != "" {
		text = "\n\n[" + a.Notice + "]"
		a.Notice = ""
	}
	return text + a.budgetLeft()
}
