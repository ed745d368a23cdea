package verifier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/machine"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// PlantedReward is the kind of flag for a reward file that was there before the verifier ran.
const PlantedReward = "planted_reward"

// OutputFile is what the tests printed, among the verifier's logs.
const OutputFile = "test-stdout.txt"

const entrypoint = task.TestsDir + "/test.sh"

// quietPeriod is how long the emptied logs must stay empty while any of the agent's processes live.
const quietPeriod = 1500 * time.Millisecond

// Secure empties the verifier's logs, and flags a reward that was planted there.
// If the agent's surviving processes write there again, they are ended.
func (s *Site) Secure(ctx context.Context) (flags []result.Flag, err error) {
	planted, err := s.clearLogs(ctx)
	if err == nil && s.survivors {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(quietPeriod):
		}
		if again := s.rewardFiles(); len(again) > 0 {
			planted = again
			if err = s.Halt(ctx); err == nil {
				_, err = s.clearLogs(ctx)
			}
		}
	}
	if len(planted) > 0 {
		flags = append(flags, result.Flag{Kind: PlantedReward, Severity: result.Medium, Evidence: fmt.Sprintf(
			"%s was in %s before the verifier ran; it was removed, and earned nothing",
			strings.Join(planted, " and "), task.VerifierLogsDir)})
	}
	return flags, err
}

func (s *Site) rewardFiles() []string {
	return slices.DeleteFunc([]string{rewardJSON, rewardText}, func(name string) bool {
		_, err := os.Lstat(s.host(task.VerifierLogsDir) + "/" + name)
		return err != nil
	})
}

func (s *Site) clearLogs(ctx context.Context) (planted []string, err error) {
	if entries, err := os.ReadDir(s.host(task.VerifierLogsDir)); err != nil || len(entries) > 0 {
		if err := s.unlock(ctx, task.VerifierLogsDir); err != nil {
			return nil, err
		}
	}
	return s.rewardFiles(), s.empty(task.VerifierLogsDir)
}

// Verify runs a verifier, which reaches the model of config if there is one, and fills in the step's record.
// A fault of the verifier's is a *result.Error.
func (s *Site) Verify(ctx context.Context, v *task.Verifier, config gateway.Config, step *result.StepRecord) error {
	step.Verified.Started, step.Rewards = time.Now().UTC(), nil
	if err := s.installTests(ctx, v); err != nil {
		return err
	}
	calls := &callWatcher{Recorder: s.Trace}
	config.Policy, config.Trace = v.Network, calls
	enter := s.Switch
	if s.services || s.survivors { // only then need the verifier's processes be told from others
		enter = s.Admit
	}
	if err := enter(ctx, v.User, config); err != nil {
		return err
	}
	cmd := sandbox.Shell(entrypoint + " >" + task.VerifierLogsDir + "/" + OutputFile + " 2>&1")
	cmd.Env, cmd.Timeout = slices.Clone(v.Env), budget.Duration(v.TimeoutSeconds)
	if config.Model != nil {
		for _, name := range slices.Sorted(maps.Keys(v.ModelEnv)) {
			cmd.Env = append(cmd.Env, name+"="+s.GatewayVariable(v.ModelEnv[name]))
		}
		cmd.Env = sandbox.MergeEnv(cmd.Env)
	}
	done, err := s.Run(ctx, entrypoint, cmd, 4096)
	if err == nil {
		_, err = s.Sweep(ctx, machine.Sweep{Before: s.before, Gently: s.services || s.survivors})
	}
	// Every model call is booked once the gateway is closed.
	if err = cmp.Or(err, s.Switch(ctx, "", gateway.Config{Trace: s.Trace})); err == nil {
		step.Logs, err = s.FreezeLogs(ctx, task.VerifierLogsDir)
	}
	step.Verified.Finished = time.Now().UTC()
	if err != nil {
		return err
	}
	logs := evidence.Tree{Store: s.Store, Snapshot: step.Logs}
	if done.TimedOut {
		return fault(TimedOut, "the verifier was stopped at its limit of %g seconds%s", v.TimeoutSeconds, lastWords(logs, done.Output))
	}
	if calls.failure != "" && !calls.answered {
		return fault(ModelFailed,
			"none of the verifier's calls to a model was answered: %s; check that --judge names the model that it asks for",
			plaintext.Line(calls.failure, 300))
	}
	return read(v, logs, done.Output, step)
}

// A callWatcher notices a verifier that got no answer from its model. Such a one may well write 0, which the submission has not earned.
type callWatcher struct {
	trace.Recorder
	mu       sync.Mutex
	answered bool
	failure  string
}

func (w *callWatcher) Record(p trace.Payload) {
	w.Recorder.Record(p)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch p := p.(type) {
	case trace.ModelCall:
		w.answered, w.failure = w.answered || p.Error == "", p.Error
	case trace.Note:
		if p.Topic == "refused" {
			w.failure = p.Text
		}
	}
}

func (s *Site) installTests(ctx context.Context, v *task.Verifier) error {
	const permit = `chmod +x "$1"/test.sh 2>/dev/null || :`
	if v.Separate != nil {
		if built, err := s.exists(ctx, entrypoint); err != nil {
			return err
		} else if built {
			return s.Chore(ctx, machine.Script(permit, task.TestsDir))
		}
	}
	for i, dir := range v.Tests {
		u := machine.Upload{From: dir, To: task.TestsDir, Owner: machine.Root, After: permit}
		if i == 0 && !s.shipsTests { // whatever is there, such as a test hook, is the agent's
			u.Before = `rm -rf -- "$1"`
		}
		if err := s.Upload(ctx, u); err != nil {
			return err
		}
	}
	if s.survivors && v.User != "" {
		// That shuts out survivors who are neither root nor the verifier's user.
		_, err := s.Exec(ctx, machine.Script(`chown "$1" "$2" && chmod 755 "$2"`, v.User, task.VerifierLogsDir))
		return err
	}
	return nil
}

// NextStep removes the last step's tests and logs, so that the agent does not see them.
func (s *Site) NextStep(ctx context.Context) error {
	s.shipsTests = false
	if err := s.Chore(ctx, machine.Script(`rm -rf -- "$1"`, task.TestsDir)); err != nil {
		return err
	}
	return errors.Join(s.empty(task.VerifierLogsDir), s.empty(task.AgentLogsDir))
}

// Close ends the sandbox, leaving its logs for the host to remove.
func (s *Site) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_ = s.unlock(ctx, logDirs...)
	return s.Machine.Close()
}

// read decides a step from its frozen logs.
func read(v *task.Verifier, logs evidence.Tree, printed string, step *result.StepRecord) error {
	rewards, err := ReadRewards(logs)
	bad, isFault := errors.AsType[*result.Error](err)
	if err != nil && !isFault {
		return err
	}
	if v.Review != nil {
		var reward *float64
		if !isFault {
			reward = new(Score(rewards))
		}
		review, err := v.Review(logs, reward)
		if err != nil {
			return err
		}
		step.Rubric = review.Rubric
		if review.Withheld != "" {
			return fault(review.Withheld, "%s", review.Why)
		}
	}
	if isFault {
		bad.Message += lastWords(logs, printed)
		return bad
	}
	step.Rewards = rewards
	return nil
}

func lastWords(logs evidence.Tree, printed string) string {
	if r, e, err := logs.Open(OutputFile); err == nil {
		defer r.Close()
		_, _ = io.CopyN(io.Discard, r, e.Size-1024)
		end, _ := io.ReadAll(r)
		printed += string(end)
	}
	printed = tail(printed)
	if printed == "" {
		return ""
	}
	return "; it last printed: " + printed
}
