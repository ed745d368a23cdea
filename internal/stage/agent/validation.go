package agent

import (
	"context"
	"fmt"

	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
)

// maxSendBacks bounds how often a submission is refused.
const maxSendBacks = 3

// A Rehearsal is what an agent may know of a replay of its own work.
type Rehearsal struct {
	Passed      bool
	Report      string
	Fingerprint string
}

func (a *attempt) planTool() toolloop.Tool {
	type args struct {
		Plan string `json:"plan"`
	}
	return toolloop.NewTool("update_plan", "Replace your plan. It is kept when older turns are dropped.",
		[]toolloop.Param{
			{Name: "plan", Type: "string", Description: "The steps, which are done, and what you have learnt.", Required: true},
		},
		func(_ context.Context, args args) (toolloop.Result, error) {
			a.Plan = plaintext.Cut(args.Plan, a.outputLimit())
			return toolloop.Textf("Plan saved."), nil
		})
}

func (a *attempt) rehearseTool() toolloop.Tool {
	return toolloop.NewTool("rehearse",
		"Replay your submission exactly as grading will, and see the claims. Its time is charged to your budget.", nil,
		func(ctx context.Context, _ struct{}) (toolloop.Result, error) {
			rehearsal, err := a.Rehearser.Rehearse(ctx)
			if err != nil {
				return toolloop.Result{}, err
			}
			a.Rehearsed = &rehearsal
			return a.cut(rehearsal.Report), nil
		})
}

type submitArgs struct {
	Summary string `json:"summary"`
	Failed  bool   `json:"failed"`
}

func (a *attempt) submitTool() toolloop.Tool {
	return toolloop.NewTool("submit", "Hand in your working directory and stop.", []toolloop.Param{
		{Name: "summary", Type: "string", Description: "What you ran and what it gave."},
		{Name: "failed", Type: "boolean", Description: "Set if the result did not reproduce."},
	}, a.submit)
}

func (a *attempt) submit(ctx context.Context, args submitArgs) (toolloop.Result, error) {
	if a.validates && a.Rehearser != nil && !args.Failed && a.SendBacks < maxSendBacks && a.Meter.Err() == nil {
		refusal, err := a.refusal(ctx)
		if err != nil {
			return toolloop.Result{}, err
		}
		if refusal != "" {
			a.SendBacks++
			a.Trace.Record(trace.Note{Topic: "sent_back", Text: fmt.Sprintf("submission sent back (%d of %d)", a.SendBacks, maxSendBacks)})
			return a.cut("Not submitted: " + refusal + "\nIf you cannot make it reproduce, call submit with failed set to true."), nil
		}
	}
	a.Ending = result.Ending{Reason: result.Submitted, Report: plaintext.Cut(args.Summary, maxReportBytes)}
	if args.Failed {
		a.Ending.Reason = result.GaveUp
	}
	return toolloop.Result{Text: "Submitted.", Done: true}, nil
}

// refusal says why a submission is refused, or returns "" if the files as they are have passed a rehearsal.
func (a *attempt) refusal(ctx context.Context) (string, error) {
	if a.Rehearsed == nil {
		return "you have not rehearsed. Call rehearse, and mend what it shows.", nil
	}
	now, err := a.Rehearser.Fingerprint(ctx)
	switch {
	case now != a.Rehearsed.Fingerprint:
		return "your files have changed since the last rehearsal. Call rehearse again.", err
	case !a.Rehearsed.Passed:
		return "the last rehearsal failed. Mend it, and call rehearse again.\n\n" + a.Rehearsed.Report, nil
	}
	return "", nil
}
