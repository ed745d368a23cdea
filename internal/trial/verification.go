package trial

import (
	"cmp"
	"context"
	"errors"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/gpu"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/stage/verifier"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// verified is what the task's own verifiers gave. It is empty for a task that has none.
type verified struct {
	record     *result.Verification
	downgrades downgrade.List
}

// verify takes the score from the task's own verifiers. Most ran during the attempt. The last is run now
// if it has its own environment, and has not yet given a reward for this version of the task.
func verify(ctx context.Context, p *pass) (out verified, err error) {
	verifiers := p.task.Verifiers()
	if len(verifiers) == 0 {
		return out, nil
	}
	p.enter(stage.Verify)
	found, err := p.folder.Verification()
	if err != nil {
		return out, err
	}
	if found == nil || len(found.Steps) == 0 || len(found.Steps) > len(verifiers) {
		return out, errors.New("the attempt was not made under this task's verifier; start a new job")
	}
	last := verifiers[len(found.Steps)-1]
	taskChanged := found.TaskDigest != p.task.Digest
	separate := latestStep(found).Separate && last.Separate != nil
	if taskChanged && (!separate || len(found.Steps) > 1) {
		out.downgrades.Add(downgrade.New(downgrade.StaleReward,
			"The task has changed, but verifiers that need the agent's sandbox cannot run again: their rewards are as first recorded."))
	}

	switch {
	case separate && (latestStep(found).Rewards == nil || taskChanged):
		found.TaskDigest = p.task.Digest
		latestStep(found).Rewards = nil
		err = concludeVerification(ctx, p, found, runSeparateVerifier(ctx, p, last, found, nil))
	case found.Reward == nil:
		err = concludeVerification(ctx, p, found, nil)
	}
	if err != nil {
		return out, err
	}
	out.record = found
	out.downgrades.Add(found.Caveats()...)
	return out, nil
}

// concludeVerification combines the steps' rewards, and records the result. err is the last verifier's error, if any.
func concludeVerification(ctx context.Context, p *pass, found *result.Verification, err error) error {
	found.Reward, found.Rewards, found.Fault = nil, nil, nil
	if err == nil {
		err = verifier.Conclude(found, p.task.FinalOnly)
	}
	if err != nil {
		found.Fault = p.fault(ctx, err)
	}
	if ctx.Err() != nil {
		return err
	}
	return cmp.Or(err, p.folder.SaveVerification(found))
}

func latestStep(v *result.Verification) *result.StepRecord { return &v.Steps[len(v.Steps)-1] }

func siteConfig(p *pass) verifier.Config {
	return verifier.Config{Store: p.store, Trace: p.recorder(stage.Verify), Scratch: p.scratch, Secrets: p.task.Secrets}
}

// runSeparateVerifier verifies the latest step in the verifier's own environment, from the step's frozen artifacts.
// held is the attempt's lease of GPUs, if the attempt is still under way and has one.
func runSeparateVerifier(ctx context.Context, p *pass, v *task.Verifier, found *result.Verification, held *gpu.Lease) error {
	env, err := p.provide(ctx, *v.Separate)
	if err != nil {
		return err
	}
	if wanted := v.Separate.Resources; wanted.GPUs > 0 {
		if held == nil {
			meter := p.ledger.startGrading()
			defer p.ledger.endVerifier(meter, found)
			if held, err = p.runner.GPUs.Acquire(ctx, GPURequest(wanted, v.TimeoutSeconds+ownTime.Seconds()), meter); err != nil {
				return err
			}
			defer held.Release()
		}
		env.Spec.Devices = held.Devices
	}
	site, err := verifier.Start(ctx, siteConfig(p), env.Backend, env.Spec)
	if err != nil {
		return err
	}
	defer site.Close()
	found.AddDowngrades(site.Downgrades()...)
	if err := site.RunStartup(ctx, v.Startup, ""); err != nil {
		return err
	}
	if err := site.Restore(ctx, latestStep(found).Artifacts); err != nil {
		return err
	}
	if _, err := site.ClearPlantedRewards(ctx); err != nil { // An artifact may have been put back among the logs.
		return err
	}
	return runVerifier(ctx, p, site, v, found)
}

// runVerifier verifies the latest step. A verifier that asks for a model gets the judge, through the gateway.
func runVerifier(ctx context.Context, p *pass, site *verifier.Site, v *task.Verifier, found *result.Verification) error {
	meter := p.ledger.startGrading()
	config := gateway.Config{Meter: meter, Job: p.runner.Meter}
	if judges := p.runner.Grading.Judges; len(v.ModelEnv) > 0 && len(judges) > 0 {
		config.Model = judges[0].Endpoint
		config.Client = judges[0].Client
	}
	err := site.Verify(ctx, v, config, latestStep(found))
	if err == nil {
		err = p.checkUndisturbed(ctx)
	}
	spent := p.ledger.endVerifier(meter, found)
	if config.Model != nil {
		// A verifier whose calls were refused may have written 0, which would not be the submission's doing.
		err = cmp.Or(meter.JobErr(), err)
		if spent.ModelCalls > 0 {
			found.Judge = config.Model.Info.ID
		}
	}
	if err != nil {
		latestStep(found).Rewards = nil
	}
	return err
}
