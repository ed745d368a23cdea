package trial

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// attemptAndFreeze makes the submission. The two stages share one record.
func (r *run) attemptAndFreeze(ctx context.Context) (err error) {
	if r.attempt == nil {
		if err := r.makeAttempt(ctx); err != nil {
			return err
		}
	}
	if err := r.dropCheckpoints(); err != nil {
		return err
	}
	s, a := &r.summary, r.attempt
	s.Ending, s.Conditions = a.Ending, a.Conditions
	r.downgrade(a.Downgrades...)
	r.submission = a.Submission
	if hour := r.Grading.AtHour; hour > 0 {
		s.Conditions.AtHour = hour
		r.submission, err = a.State(r.record.Job.Store, a.At(hour*3600))
	}
	return err
}

func (r *run) makeAttempt(ctx context.Context) (err error) {
	a := &result.Attempt{
		TaskDigest: r.task.Digest,
		FirstEvent: r.history.journal.AttemptFrom,
		Spent:      budget.Nothing(),
		Downgrades: slices.Clone(r.task.Downgrades),
		Conditions: result.Conditions{Resources: r.task.Environment.Resources},
	}
	switch {
	case r.history.ended != nil:
		a = r.history.ended
		err = r.freezeWorkspace(ctx, a)
	case r.record.Submission != "" && len(r.task.Verifiers()) == 0:
		r.enter(result.StageFreeze)
		a.Submission, err = FreezeSubmission(ctx, r.record.Job.Store, r.record.Submission, r.task)
	case r.task.Course != nil:
		err = r.runCourse(ctx, a)
	default:
		if err = r.runAgent(ctx, a); err == nil {
			err = r.freezeWorkspace(ctx, a)
		}
	}
	if err == nil {
		err = r.admit(ctx, a)
	}
	if err != nil {
		return err
	}
	a.Downgrades = append(a.Downgrades, result.LeftOut(a.Submission, "the submission")...)
	// The trace goes first: an attempt whose conduct is not on record cannot be audited.
	if err := r.trace.Sync(); err != nil {
		return err
	}
	r.attempt = a
	return r.record.SaveAttempt(a)
}

func (r *run) freezeWorkspace(ctx context.Context, a *result.Attempt) (err error) {
	r.enter(result.StageFreeze)
	a.Submission, err = r.record.Job.Store.Freeze(ctx, r.kept(endedWorkspace), evidence.Halted, nil)
	return err
}

// A workplace is the agent's machine and what it holds.
type workplace struct {
	*run
	workspace string
	meter     *budget.Meter
	spec      machine.Spec
	machine   *machine.Machine
	lease     *gpu.Lease
	gpuNames  []string
	// rehearsing keeps rehearsals from overlapping, so that they cannot multiply the task's limits.
	rehearsing sync.Mutex
	drafts     drafts
	// restarts has a sentence for each time that the attempt went on from a checkpoint.
	restarts []string
	timing   sync.Mutex
	timed    []result.Checkpoint
}

// runAgent has the agent work, and sets its workspace aside.
func (r *run) runAgent(ctx context.Context, a *result.Attempt) error {
	w := &workplace{run: r, workspace: filepath.Join(r.scratch, "submission"), meter: r.attemptMeter(r.task.Budget)}
	ending, err := w.work(ctx, a)
	if w.machine != nil {
		_ = w.machine.Close()
		a.Downgrades = append(a.Downgrades, w.machine.Downgrades()...)
	}
	w.dropLease()
	a.Spent = w.meter.Spent()
	a.Conditions.GPUs = w.gpuNames
	a.Checkpoints = w.timed
	a.Downgrades = append(a.Downgrades, w.restarts...)
	r.bookAttempt(a.Spent)
	if err != nil {
		return err
	}
	ending.Report = r.scrub(ending.Report)
	a.Ending = &ending
	return r.setAside(ctx, a, w.workspace)
}

func (w *workplace) work(ctx context.Context, a *result.Attempt) (ending result.Ending, err error) {
	// Getting ready is not the agent's time.
	ready := w.meter.Pause()
	if err := w.meter.JobErr(); err != nil {
		return ending, err
	}
	session, err := w.prepare(ctx, a)
	if err != nil {
		return ending, err
	}
	ready()
	stopCheckpoints := w.takeTimedCheckpoints(ctx)
	ending, err = w.Agent.Run(ctx, session)
	w.meter.Stop()
	stopCheckpoints()
	if err != nil {
		return ending, err
	}
	w.enter(result.StageFreeze)
	if err := w.machine.Halt(ctx); err != nil {
		return ending, err
	}
	return ending, w.undisturbed(ctx)
}

// prepare fills the workspace and starts the machine.
func (w *workplace) prepare(ctx context.Context, a *result.Attempt) (*agent.Session, error) {
	t := w.task
	traits := w.Agent.Traits()
	recorder := w.recorder(result.StageAttempt)
	env, err := w.environment(ctx)
	if err != nil {
		return nil, err
	}
	a.Conditions.Sandbox, a.Conditions.Software = env.Backend.Name(), env.Software
	session := &agent.Session{Task: t, Meter: w.meter, Trace: recorder}
	w.spec = machine.Spec{Spec: env.Spec, Gateway: gateway.Config{Policy: t.Network, Meter: w.meter, Job: w.Meter, Trace: recorder}}
	a.Conditions.Budget, a.Conditions.AgentVersion = t.Budget, traits.Version
	if m := w.Model; m != nil {
		ledger := &model.Ledger{Info: m.Client.Info(), Meter: w.meter, Trace: recorder, Earlier: &w.history.agentReplies}
		session.Model = ledger.Keep(m.Client)
		a.Conditions.ModelParams = m.Endpoint.Info.Params
		if traits.Outside {
			w.spec.Gateway.Model, w.spec.Gateway.Client = m.Endpoint, m.Client
		}
	}
	a.Conditions.Rehearsal = (traits.Rehearses || w.Rehearsal) && t.Replay != nil
	if a.Conditions.Rehearsal {
		session.Rehearser = w
		if traits.Outside {
			w.spec.Gateway.Routes = map[string]http.Handler{rehearseRoute: w}
		}
	}
	if t.Environment.Resources.GPUs > 0 && t.GPUsOnDemand {
		if traits.Model == agent.NeedsModel && !traits.Outside {
			session.GPUs, session.GPUsElsewhere = w, w.GPUsElsewhere
		} else {
			a.Downgrades = append(a.Downgrades, "The GPUs were held and charged throughout: only built-in agents can take them on demand.")
		}
	}
	session.Brief = brief(session, traits.Outside)

	files, err := w.Agent.Files(ctx, t)
	if err != nil {
		return nil, err
	}
	harness, err := w.writeHarnessFiles(session.Brief)
	if err == nil {
		err = w.fillWorkspace(ctx, a, session)
	}
	if err != nil {
		return nil, err
	}
	w.spec.Hide = slices.DeleteFunc(w.spec.Hide, func(path string) bool { // the oracle is given the solution
		return slices.ContainsFunc(files, func(f task.Share) bool { return f.Source == path })
	})
	w.spec.Workdir = task.SubmissionDir
	w.spec.Mounts = slices.Concat(w.spec.Mounts, []sandbox.Mount{{Source: w.workspace, Target: task.SubmissionDir}},
		machine.ReadOnly(slices.Concat(t.Paper, t.Inputs, env.Inputs, harness, files)))
	if t.Environment.Resources.GPUs > 0 && session.GPUs == nil {
		if err := w.takeLease(ctx, 0); err != nil {
			return nil, err
		}
	}
	if w.machine, err = machine.Start(ctx, env.Backend, w.spec); err != nil {
		return nil, err
	}
	session.Machine = w.machine
	if t.Prepare != "" {
		cmd := sandbox.Shell(t.Prepare)
		cmd.Timeout = time.Minute
		_, err = w.machine.Exec(ctx, cmd)
	}
	return session, err
}

func brief(s *agent.Session, outside bool) string {
	text := s.Task.Brief + "\n\n## Your budget\n\n- " + s.Task.Budget.String() +
		". When any part is used up, your files are graded as they are."
	if policy := s.Task.Network; policy.Offline() {
		text += "\n- You have no network."
	} else if len(policy.Hosts) > 0 {
		text += fmt.Sprintf("\n- Through the proxy in your environment you can reach only %v.", policy.Hosts)
	}
	if n := s.Task.Environment.Resources.GPUs; n > 0 && s.GPUs == nil {
		text += fmt.Sprintf("\n- You hold %d GPUs, which are charged for the whole attempt.", n)
	}
	if s.Rehearser != nil && outside {
		text += "\n- The command `rehearse` replays your submission exactly as grading will, and shows the claims. Its time is charged."
	}
	return text
}

// briefName is the file, in the scratch folder, that the sandbox shows as the brief.
const briefName = "instruction.md"

func (w *workplace) writeHarnessFiles(brief string) ([]task.Share, error) {
	shares := []task.Share{{Source: filepath.Join(w.scratch, briefName), Target: agent.BriefFile}}
	err := os.WriteFile(shares[0].Source, []byte(brief+"\n"), 0o644)
	if w.spec.Gateway.Routes != nil {
		tools := filepath.Join(w.scratch, "bin")
		shares = append(shares, task.Share{Source: tools, Target: agent.ToolsDir})
		err = errors.Join(err, os.Mkdir(tools, 0o755), os.WriteFile(filepath.Join(tools, "rehearse"), []byte(rehearseScript), 0o755))
	}
	return shares, err
}
