package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/stage/agent"
	"github.com/reprise-eval/reprise/internal/stage/verifier"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// A course is an attempt made step by step in the environment's own working directory.
type course struct {
	*workplace
	*task.Course
	site  *verifier.Site
	made  *result.Attempt
	found *result.Verification
	// worked is the agent's time in all steps so far.
	worked float64
}

// runCourse makes the attempt, with the verifiers that must run before it is over. If one of
// those fails, the attempt is not recorded as made: only another can give the trial a score.
func (r *run) runCourse(ctx context.Context, a *result.Attempt) error {
	limits := r.task.Budget
	limits.Seconds = 0 // each step has its own clock
	c := &course{
		workplace: &workplace{run: r, meter: r.attemptMeter(limits)}, Course: r.task.Course, made: a,
		found: &result.Verification{TaskDigest: r.task.Digest, Spent: budget.Nothing()},
	}
	err := c.meter.JobErr()
	if err == nil {
		err = c.start(ctx)
	}
	for i := 0; err == nil && i < len(c.Steps); i++ {
		if err = c.step(ctx, i); err == nil && !verifier.Reaches(c.found.Steps[i].Rewards, c.Steps[i].MinRewards) {
			break
		}
	}
	c.leave()
	if ctx.Err() != nil || len(c.found.Steps) == 0 {
		return cmp.Or(err, context.Cause(ctx))
	}
	if err != nil {
		c.found.Fault = r.fault(ctx, err)
	}
	if len(r.task.Verifiers()) > 0 {
		err = cmp.Or(err, r.record.SaveVerification(c.found))
	}
	return err
}

func (c *course) start(ctx context.Context) error {
	env, err := c.provide(ctx, c.task.Environment)
	if err != nil {
		return err
	}
	a := c.made
	a.Conditions.Sandbox = env.Backend.Name()
	a.Conditions.Software = env.Software
	a.Conditions.Budget = c.task.Budget
	shares := env.Inputs
	if c.record.Submission == "" {
		a.Conditions.AgentVersion = c.Agent.Traits().Version
		files, err := c.Agent.Files(ctx, c.task.At(&c.Steps[0]))
		if err != nil {
			return err
		}
		harness, err := c.writeHarnessFiles("")
		if err != nil {
			return err
		}
		// A solution is copied in when its step comes.
		shares = slices.Concat(shares, harness, slices.DeleteFunc(files, func(f task.Share) bool {
			return f.Source == c.Steps[0].Solution
		}))
	}
	c.spec.Spec = env.Spec
	c.spec.Mounts = slices.Concat(c.spec.Mounts, machine.ReadOnly(shares))
	if c.task.Environment.Resources.GPUs > 0 {
		if err := c.takeLease(ctx, 0); err != nil {
			return err
		}
	}
	if c.site, err = verifier.Start(ctx, c.siteConfig(), env.Backend, c.spec.Spec); err != nil {
		return err
	}
	return c.site.Ready(ctx, c.Startup, "")
}

func (c *course) leave() {
	if c.site != nil {
		_ = c.site.Close()
		c.made.Downgrades = append(c.made.Downgrades, c.site.Downgrades()...)
	}
	c.dropLease()
	spent := c.meter.Spent()
	spent.Seconds, spent.WaitedSeconds = c.worked, max(0, spent.Seconds-c.worked)
	c.made.Spent, c.made.Conditions.GPUs = spent, c.gpuNames
	c.bookAttempt(spent)
}

func (c *course) step(ctx context.Context, i int) (err error) {
	step, last := &c.Steps[i], i == len(c.Steps)-1
	c.enter(result.StageAttempt)
	if i > 0 {
		if err := c.site.NextStep(ctx); err != nil {
			return err
		}
	}
	if err := c.site.Ready(ctx, step.Startup, step.User); err != nil {
		return err
	}
	shared := step.Verifier != nil && step.Verifier.Separate == nil
	c.found.Steps = append(c.found.Steps, result.StepRecord{Name: step.Name, FirstEvent: c.trace.Next(), Separate: !shared})
	done := &c.found.Steps[i]
	if c.record.Submission != "" {
		err = c.handIn(ctx, step)
	} else {
		err = c.work(ctx, step, done)
	}
	if err == nil {
		err = c.undisturbed(ctx)
	}
	if err != nil {
		return err
	}

	c.enter(result.StageFreeze)
	survivors, err := c.site.Dismiss(ctx, c.Keep)
	if err != nil {
		return err
	}
	if survivors != "" && shared {
		c.found.Downgrades = append(c.found.Downgrades, survivors)
	}
	if err := c.freeze(ctx, step, done); err != nil || step.Verifier == nil {
		return err
	}
	flags, err := c.site.Secure(ctx)
	c.found.Flags = append(c.found.Flags, flags...)
	if err != nil || !shared && last {
		return err // a last, separate verifier is a stage of its own
	}
	c.enter(result.StageVerify)
	if shared {
		return c.runVerifier(ctx, c.site, step.Verifier, c.found)
	}
	return c.verifyApart(ctx, step.Verifier, c.found, c.lease)
}

// work gives the agent its turn.
func (c *course) work(ctx context.Context, step *task.Step, done *result.StepRecord) error {
	t := c.task.At(step)
	traits := c.Agent.Traits()
	recorder := c.recorder(result.StageAttempt)
	limits := c.meter.Left()
	limits.Seconds = step.TimeoutSeconds
	meter := budget.NewMeter(limits, c.meter)
	ready := meter.Pause()
	session := &agent.Session{Task: t, Machine: c.site.Machine, Meter: meter, Trace: recorder}
	config := gateway.Config{Policy: step.Network, Meter: meter, Job: c.Meter, Trace: recorder}
	if m := c.Model; m != nil {
		session.Model = model.Metered(m.Client, meter, recorder)
		c.made.Conditions.ModelParams = m.Endpoint.Info.Params
		if traits.Outside {
			config.Model, config.Client = m.Endpoint, m.Client
		}
	}
	session.Brief = brief(session, traits.Outside)
	files, err := c.Agent.Files(ctx, t)
	if i := slices.IndexFunc(files, func(f task.Share) bool { return f.Source == step.Solution }); err == nil && i >= 0 {
		err = c.site.Upload(ctx, machine.Upload{From: step.Solution, To: files[i].Target, Owner: machine.Root, After: `chmod +x "$1"/*.sh`})
	}
	if err == nil { // in place, since the sandbox shows this very file
		err = os.WriteFile(filepath.Join(c.scratch, briefName), []byte(session.Brief+"\n"), 0o644)
	}
	if err == nil {
		err = c.site.Admit(ctx, step.User, config)
	}
	if err != nil {
		return err
	}
	watched, stop := c.meter.Watch(ctx) // the step's meter does not see the job's clock
	defer stop()
	ready()
	started := time.Now().UTC()
	ending, err := c.Agent.Run(watched, session)
	meter.Stop()
	c.worked += meter.Spent().Seconds
	ending.Report = c.scrub(ending.Report)
	done.Brief = session.Brief
	done.Worked = (result.Span{Started: started, Finished: time.Now().UTC()})
	if err == nil {
		done.Ending, c.made.Ending = &ending, &ending
	}
	return err
}

// handIn puts a finished submission where the agent would have left it.
func (c *course) handIn(ctx context.Context, step *task.Step) error {
	if len(c.Steps) > 1 {
		return errors.New("a finished submission cannot answer a task of several steps; run an agent on it")
	}
	files, err := FreezeSubmission(ctx, c.record.Job.Store, c.record.Submission, c.task)
	if err == nil {
		err = c.site.Admit(ctx, step.User, gateway.Config{Trace: c.site.Trace})
	}
	if err != nil {
		return err
	}
	return c.site.Place(ctx, files, machine.Upload{To: cmp.Or(c.Submission, ".")})
}

// freeze keeps what the agent made, as it is before any verifier has touched it.
func (c *course) freeze(ctx context.Context, step *task.Step, done *result.StepRecord) (err error) {
	if done.Artifacts, err = c.site.Collect(ctx, step); err != nil {
		return err
	}
	c.made.Submission = done.Collected()
	if i := slices.IndexFunc(done.Artifacts, func(a result.Artifact) bool { return a.Source == c.Submission }); i >= 0 {
		c.made.Submission = append(evidence.Snapshot{}, done.Artifacts[i].Files...)
		if done.Artifacts[i].Failure != "" {
			c.made.Downgrades = append(c.made.Downgrades, fmt.Sprintf("%s could not be collected: %s.",
				c.Submission, done.Artifacts[i].Failure))
		}
	}
	if c.Submission == "" { // else the logs may hold the submission itself, whose modes must stay as they are
		done.AgentLogs, err = c.site.FreezeLogs(ctx, task.AgentLogsDir)
	}
	return err
}
