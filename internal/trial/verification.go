package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/stage/verifier"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// verify takes the score from the task's own verifiers, if it has any. The last
// is run now if it is separate, and has not yet given a reward for this version of the task.
func (r *run) verify(ctx context.Context) error {
	verifiers := r.task.Verifiers()
	if len(verifiers) == 0 {
		return nil
	}
	r.enter(result.StageVerify)
	found, err := r.record.Verification()
	if err != nil {
		return err
	}
	if found == nil || len(found.Steps) == 0 || len(found.Steps) > len(verifiers) {
		return errors.New("the attempt was not made under this task's verifier; start a new job")
	}
	last, v := &found.Steps[len(found.Steps)-1], verifiers[len(found.Steps)-1]
	changed := found.TaskDigest != r.task.Digest
	alone := last.Separate && v.Separate != nil
	if changed && (!alone || len(found.Steps) > 1) {
		r.downgrade("The task has changed, but verifiers that need the agent's sandbox cannot run again: " +
			"their rewards are as first recorded.")
	}
	if rerun := alone && (last.Rewards == nil || changed); rerun || found.Reward == nil {
		found.Reward, found.Rewards, found.Fault = nil, nil, nil
		if rerun {
			found.TaskDigest, last.Rewards = r.task.Digest, nil
			err = r.verifyApart(ctx, v, found, nil)
		}
		if err == nil {
			err = verifier.Conclude(found, r.task.Course)
		}
		if err != nil {
			found.Fault = r.fault(ctx, err)
		}
		if ctx.Err() == nil {
			err = cmp.Or(err, r.record.SaveVerification(found))
		}
		if err != nil {
			return err
		}
	}
	g := r.grade
	g.Verification, g.Flags, g.Spent = found, append(g.Flags, found.Flags...), g.Spent.Plus(found.Spent)
	if len(found.Steps) == 1 {
		g.Rubric = last.Rubric
	}
	if found.Judge != "" {
		g.Judge = &result.Judge{Models: []string{found.Judge}, PromptVersion: "the task's own", RubricDigest: found.TaskDigest}
	}
	r.downgrade(found.Caveats()...)
	return nil
}

func (r *run) siteConfig() verifier.Config {
	return verifier.Config{Store: r.record.Job.Store, Trace: r.recorder(result.StageVerify), Scratch: r.scratch, Secrets: r.task.Secrets}
}

// verifyApart verifies the latest step in the verifier's own environment, from its frozen
// artifacts. Held is the attempt's GPUs, if it is still under way.
func (r *run) verifyApart(ctx context.Context, v *task.Verifier, found *result.Verification, held *gpu.Lease) error {
	env, err := r.provide(ctx, *v.Separate)
	if err != nil {
		return err
	}
	if wanted := v.Separate.Resources; wanted.GPUs > 0 {
		if held == nil {
			meter := r.gradingMeter()
			defer func() { r.bookVerifier(found, meter) }()
			if held, err = r.GPUs.Acquire(ctx, GPURequest(wanted, v.TimeoutSeconds+ownTime.Seconds()), meter); err != nil {
				return err
			}
			defer held.Release()
		}
		env.Spec.Devices = held.Devices
	}
	site, err := verifier.Start(ctx, r.siteConfig(), env.Backend, env.Spec)
	if err != nil {
		return err
	}
	defer site.Close()
	found.Downgrades = append(found.Downgrades, site.Downgrades()...)
	if err := site.Ready(ctx, v.Startup, ""); err != nil {
		return err
	}
	if err := site.Restore(ctx, found.Steps[len(found.Steps)-1].Artifacts); err != nil {
		return err
	}
	if _, err := site.Secure(ctx); err != nil { // an artifact may have been put back among the logs
		return err
	}
	return r.runVerifier(ctx, site, v, found)
}

// runVerifier verifies the latest step. A verifier that asks for a model gets the judge, through the gateway.
func (r *run) runVerifier(ctx context.Context, site *verifier.Site, v *task.Verifier, found *result.Verification) error {
	meter := r.gradingMeter()
	config := gateway.Config{Meter: meter, Job: r.Meter}
	if len(v.ModelEnv) > 0 && len(r.Grading.Judges) > 0 {
		config.Model = r.Grading.Judges[0].Endpoint
		config.Client = r.Grading.Judges[0].Client
	}
	err := site.Verify(ctx, v, config, &found.Steps[len(found.Steps)-1])
	if err == nil {
		err = r.undisturbed(ctx)
	}
	if spent := r.bookVerifier(found, meter); config.Model != nil {
		// A verifier whose calls were refused may have written 0, which would not be the submission's doing.
		err = cmp.Or(meter.JobErr(), err)
		if spent.ModelCalls > 0 {
			found.Judge = config.Model.Info.ID
		}
	}
	if err != nil {
		found.Steps[len(found.Steps)-1].Rewards = nil
	}
	return err
}

// admit applies the benchmark's rules to what was delivered.
func (r *run) admit(ctx context.Context, a *result.Attempt) (err error) {
	if r.task.Rules == nil {
		return nil
	}
	var rejection string
	a.Submission, rejection, err = r.task.Rules.Admit(ctx, evidence.Tree{Store: r.record.Job.Store, Snapshot: a.Submission})
	if rejection != "" {
		a.Downgrades = append(a.Downgrades, fmt.Sprintf("The submission was rejected, and not replayed: %s.", rejection))
	}
	return err
}

// gradeByRules grades the evidence, and then fails the leaves that break the benchmark's rules, judged or not.
func (r *run) gradeByRules(ctx context.Context) error {
	err := r.gradeEvidence(ctx)
	if r.task.Rules == nil || r.grade.Rubric == nil || len(r.runs) == 0 {
		return err
	}
	store := r.record.Job.Store
	enforced, ruleErr := r.task.Rules.Enforce(ctx, r.grade.Rubric,
		evidence.Tree{Store: store, Snapshot: r.submission}, evidence.Tree{Store: store, Snapshot: r.runs[0].Evidence})
	r.graded = ruleErr == nil
	if r.graded {
		r.grade.Rubric = enforced
	}
	return cmp.Or(err, ruleErr)
}

func (r *run) bookVerifier(found *result.Verification, meter *budget.Meter) budget.Spent {
	spent := r.closeGrading(meter)
	found.Spent = found.Spent.Plus(spent)
	return spent
}
