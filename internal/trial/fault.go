package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// The kinds of fault, besides those of model.ErrorKind.
const (
	Interrupted  = "interrupted"
	JobCap       = "job_cap"
	SandboxStart = "sandbox_start"
	SandboxLost  = "sandbox_lost"
	DiskFull     = "disk_full"
	Unjudged     = "unjudged"
	Unaudited    = "unaudited"
	Other        = "harness"
)

// fault says why a trial has no score.
func (r *run) fault(ctx context.Context, err error) *result.Error {
	e := &result.Error{Stage: r.stage, Kind: Other, Message: r.scrub(err.Error())}
	_, capped := errors.AsType[*budget.Exhausted](err)
	known, isKnown := errors.AsType[*result.Error](err)
	switch {
	case ctx.Err() != nil:
		e.Kind, e.Message = Interrupted, "interrupted"
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			e.Message += ": " + context.Cause(ctx).Error()
		}
	case isKnown:
		e.Kind = known.Kind
	case model.KindOf(err) != "":
		e.Kind = string(model.KindOf(err))
	case capped:
		e.Kind = JobCap
	case record.IsNoRoom(err):
		e.Kind = DiskFull
	case errors.Is(err, machine.ErrStart):
		e.Kind = SandboxStart
	case errors.Is(err, sandbox.ErrLost):
		e.Kind = SandboxLost
	}
	return e
}

func (r *Runner) models() []*Model {
	models := []*Model{r.Model, r.Grading.Auditor}
	for i := range r.Grading.Judges {
		models = append(models, &r.Grading.Judges[i])
	}
	return slices.DeleteFunc(models, func(m *Model) bool { return m == nil })
}

// Keys lists the secrets of the job's models.
func (r *Runner) Keys() (secrets []string) {
	for _, m := range r.models() {
		secrets = append(secrets, m.Endpoint.Secrets()...)
	}
	return secrets
}

func (r *run) secrets() []string { return append(r.Keys(), r.task.Secrets...) }

func (r *run) scrub(text string) string {
	for _, secret := range r.secrets() {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

// A narrator turns events into a line of status.
type narrator struct {
	trace.Recorder
	say   func(string)
	calls atomic.Int64
}

func (n *narrator) Record(p trace.Payload) {
	n.Recorder.Record(p)
	switch p := p.(type) {
	case trace.Note:
		n.say(p.Text)
	case trace.ModelCall:
		detail := fmt.Sprintf("call %d", n.calls.Add(1))
		if len(p.ToolCalls) > 0 {
			detail += ": " + p.ToolCalls[0].Name + " " + plaintext.Cut(p.ToolCalls[0].Arguments, 600)
		}
		n.say(detail)
	}
}
