package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

const (
	// maxOutputBytes caps a tool result; a model with a small context gets less.
	maxOutputBytes = 16 << 10
	// maxCommandBytes is under the kernel's limit on one argument.
	maxCommandBytes       = 100 << 10
	defaultCommandSeconds = 600
	backgroundDir         = "/tmp/background"
)

// tools returns the tools that the agent has in this session.
func (a *attempt) tools() []toolloop.Tool {
	tools := append([]toolloop.Tool{a.bashTool()}, a.fileTools()...)
	if a.GPUs != nil {
		tools = append(tools, a.gpuTool())
	}
	if a.validates {
		tools = append(tools, a.planTool())
	}
	if a.Rehearser != nil {
		tools = append(tools, a.rehearseTool())
	}
	// The reply that used up the budget can still submit, and do nothing else.
	for i, tool := range tools {
		tools[i].Run = func(ctx context.Context, arguments string) (toolloop.Result, error) {
			if err := a.Meter.Err(); err != nil {
				return toolloop.Textf("Not run: %v.", err), err
			}
			return tool.Run(ctx, arguments)
		}
	}
	if !a.usesAllBudget {
		tools = append(tools, a.submitTool())
	}
	return tools
}

// commandParams returns the parameters of a tool that runs a command, followed by one of the tool's own.
func commandParams(own toolloop.Param) []toolloop.Param {
	return []toolloop.Param{
		{Name: "command", Type: "string", Description: "The bash command.", Required: true},
		{Name: "timeout_sec", Type: "number", Description: fmt.Sprintf("Seconds before it is killed. Default %d.", defaultCommandSeconds)},
		own,
	}
}

func (a *attempt) bashTool() toolloop.Tool {
	const description = "Run a command in a new shell in your working directory, with no input. Long output is cut in the middle."
	background := toolloop.Param{Name: "background", Type: "boolean", Description: "Return at once, and send the output to a log file."}
	return toolloop.NewTool("bash", description, commandParams(background), a.bash)
}

func (a *attempt) gpuTool() toolloop.Tool {
	description := "Run a command with the GPUs, which bash lacks. They are charged for as long as you hold them, busy or idle; " +
		"waiting for them is free. Taking or giving them back ends your background processes."
	if a.GPUsElsewhere {
		description += " They are on another machine, which sees nothing that you installed or wrote outside your working directory."
	}
	keep := toolloop.Param{Name: "keep", Type: "boolean", Description: "Keep holding the GPUs afterwards, until a call without keep."}
	return toolloop.NewTool("run_gpu", description, commandParams(keep), a.runGPU)
}

// outputLimit returns the most bytes that a tool's result may have.
func (a *attempt) outputLimit() int {
	return min(maxOutputBytes, max(a.Model.Info().ContextTokens/2, 1024))
}

type bashArgs struct {
	Command    string  `json:"command"`
	TimeoutSec float64 `json:"timeout_sec"`
	Background bool    `json:"background"`
	Keep       bool    `json:"keep"`
}

func (b bashArgs) seconds() float64 { return cmp.Or(max(b.TimeoutSec, 0), defaultCommandSeconds) }

func (a *attempt) bash(ctx context.Context, args bashArgs) (toolloop.Result, error) {
	if len(args.Command) > maxCommandBytes || strings.ContainsRune(args.Command, 0) {
		return toolloop.Textf("Error: a command must be under %d bytes and hold no NUL. Use write_file for long text.",
			maxCommandBytes), nil
	}
	cmd := sandbox.Shell(args.Command)
	if args.Background {
		a.Background++
		const detach = `mkdir -p "${2%/*}" && { { bash -c "$1"; echo "[exit code $?]"; } >"$2" 2>&1 & echo "Started as process $!. ` +
			`Its output, then its exit code, go to $2"; }`
		cmd.Args = []string{"bash", "-c", detach, "bash", args.Command, fmt.Sprintf("%s/%d.log", backgroundDir, a.Background)}
	}
	seconds := args.seconds()
	cmd.Timeout = budget.Duration(seconds)
	done, err := a.Machine.Run(ctx, args.Command, cmd, a.outputLimit())
	status := fmt.Sprintf("[exit code %d]", done.ExitCode)
	switch {
	case err != nil:
		status = "[stopped before it finished]"
	case done.TimedOut:
		status = fmt.Sprintf("[timed out after %g seconds and was killed; raise timeout_sec, or set background]", seconds)
	case done.OutOfMemory:
		status = fmt.Sprintf("[exit code %d; a process was killed at the memory limit]", done.ExitCode)
	}
	return toolloop.Result{Text: strings.TrimPrefix(strings.TrimSuffix(done.Output, "\n")+"\n"+status, "\n")}, err
}

func (a *attempt) runGPU(ctx context.Context, args bashArgs) (toolloop.Result, error) {
	seconds := args.seconds()
	if args.Keep {
		seconds = 0
	}
	if err := a.GPUs.Acquire(ctx, seconds); err != nil {
		return toolloop.Result{}, err
	}
	args.Background = false
	out, err := a.bash(ctx, args)
	if err == nil && !args.Keep {
		err = a.GPUs.Release(ctx)
	}
	return out, err
}

// cut returns a text as a tool's result, cut to the output limit.
func (a *attempt) cut(text string) toolloop.Result {
	return toolloop.Result{Text: plaintext.Cut(text, a.outputLimit())}
}
