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

// footer ends what the agent is told after a reply. The notice of a restart waits for
// it, because the request that follows a checkpoint may have been answered already.
func (a *attempt) footer() (text string) {
	if a.Notice != "" {
		text, a.Notice = "\n\n["+a.Notice+"]", ""
	}
	return text + a.budgetLeft()
}
