package audit

import (
	"context"
	"fmt"

	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
)

// A shell runs the auditor's commands in a sandbox that is started when first needed.
type shell struct {
	Config
	limit int
	box   sandbox.Sandbox
}

func (s *shell) tool() toolloop.Tool {
	type arguments struct {
		Command string `json:"command"`
	}
	return toolloop.NewTool(ShellTool,
		"Run a command for up to a minute, offline, in a throw-away copy of the submission, to recompute something.",
		[]toolloop.Param{{Name: "command", Type: "string", Description: "Bash text.", Required: true}},
		func(ctx context.Context, args arguments) (toolloop.Result, error) { return s.run(ctx, args.Command) })
}

func (s *shell) run(ctx context.Context, script string) (toolloop.Result, error) {
	if s.box == nil {
		box, err := s.Shell(ctx)
		if err != nil {
			return toolloop.Result{}, fmt.Errorf("starting the auditor's sandbox: %w", err)
		}
		s.box = box
	}
	output := plaintext.NewExcerpt(s.limit)
	cmd := sandbox.Shell(plaintext.Valid(script))
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Timeout = shellTimeout
	exit, err := s.box.Exec(ctx, cmd)
	if err != nil {
		return toolloop.Result{}, err
	}
	s.Trace.Record(trace.Command{
		Command: script, ExitCode: exit.Code, TimedOut: exit.TimedOut, OutOfMemory: exit.OutOfMemory,
		Seconds: exit.Duration.Seconds(), Output: output.String(), OutputBytes: output.Total(),
	})
	ending := fmt.Sprintf("Exit code %d.", exit.Code)
	if exit.TimedOut {
		ending = "Stopped at the time limit."
	}
	return toolloop.Result{Text: filetools.Fence("output", output.String()) + ending}, nil
}

func (s *shell) close() error {
	if s.box == nil {
		return nil
	}
	return s.box.Close()
}
