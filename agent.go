package reprise

import (
	"context"
	"time"

	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// An Agent works on tasks. It runs in your program, outside the sandbox, and acts on the sandbox through a [Session].
// Its commands and model calls are metered and recorded in the trial's trace, like those of the built-in agents.
type Agent interface {
	// Name is how options and records call the agent.
	Name() string
	// Attempt works on one task, and leaves its submission in the sandbox's working directory. The report is recorded,
	// and is never evidence. Attempt is called concurrently for different trials, and once for each step of a task.
	//
	// ctx ends when the budget is used up, and the work is then graded as it stands, whatever Attempt returns.
	// Any other error leaves the trial unscored. To give up and be graded, return nil.
	Attempt(ctx context.Context, s *Session) (report string, err error)
}

// ErrAttemptOver is returned by a [Session] whose budget is used up, or whose job has been stopped or has failed.
var ErrAttemptOver = agent.ErrAttemptOver

// A Session is an agent's way into one attempt. It is safe for concurrent use.
type Session struct {
	// Task is the task's name.
	Task string
	// Brief is all that the agent is told: the task, its budget, and how the work is graded.
	Brief string
	// Model is nil if the job has none.
	Model *Model

	host *agent.HostSession
}

// A Model is where an agent reaches the job's model. The calls are metered and recorded, and no real key is given out.
// Point any client of Anthropic's Messages, or of OpenAI's Responses or Chat Completions, at it, whichever the model speaks.
type Model struct {
	Name string
	// URL has no path. Anthropic's clients take it as it is, and OpenAI's with /v1 added.
	URL string
	// Key is good for this attempt alone.
	Key string
}

// ExecOptions say how a command is run.
type ExecOptions struct {
	Stdin []byte
	// Timeout of zero leaves it to the attempt's budget.
	Timeout time.Duration
}

// Output is what a command printed, and how it ended.
type Output struct {
	ExitCode    int
	TimedOut    bool
	OutOfMemory bool
	// Stdout and Stderr each hold the first 16 MiB. Truncated is set if there was more.
	Stdout, Stderr []byte
	Truncated      bool
}

// Exec runs a bash script in the sandbox's working directory. A script that fails is no error: see its exit code.
func (s *Session) Exec(script string, o ExecOptions) (Output, error) {
	out, err := s.host.Exec(agent.HostCommand{Script: script, Stdin: o.Stdin, TimeoutSeconds: o.Timeout.Seconds()})
	return Output(out), err
}

// Rehearse runs the real replay on the work as it is now, at the attempt's expense. It needs [Options.Rehearse].
func (s *Session) Rehearse() (passed bool, report string, err error) {
	rehearsal, err := s.host.Rehearse()
	return rehearsal.Passed, rehearsal.Report, err
}

// BudgetLeft returns what remains of each limit that the attempt has.
func (s *Session) BudgetLeft() Budget {
	left := s.host.BudgetLeft()
	return Budget{Time: budget.Duration(left.Seconds), Tokens: left.Tokens, USD: left.USD, H100Hours: left.H100Hours}
}

func adaptAgent(a Agent) agent.Agent {
	attempt := func(ctx context.Context, host *agent.HostSession) (string, error) {
		return a.Attempt(ctx, &Session{Task: host.Task, Brief: host.Brief, Model: (*Model)(host.Model), host: host})
	}
	return agent.Host{Name: a.Name(), Attempt: attempt}
}
