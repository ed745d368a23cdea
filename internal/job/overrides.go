package job

import (
	"cmp"

	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// override applies the job's settings to a task. Each way in which they fall short of it is recorded as a downgrade.
func (s *Settings) override(t *task.Task) {
	t.Budget.Seconds = cmp.Or(s.Budget.Seconds, t.Budget.Seconds)
	t.Budget.Tokens = cmp.Or(s.Budget.Tokens, t.Budget.Tokens)
	t.Budget.USD = cmp.Or(s.Budget.USD, t.Budget.USD)
	t.Budget.H100Hours = cmp.Or(s.Budget.H100Hours, t.Budget.H100Hours)
	for i := range t.Steps {
		t.Steps[i].TimeoutSeconds = cmp.Or(s.Budget.Seconds, t.Steps[i].TimeoutSeconds)
	}
	for _, env := range t.Environments() {
		s.overrideGPUs(t, env)
		s.overrideImage(t, env)
	}
	s.overrideReplayTimeout(t)
}

// overrideGPUs gives the task's own environment exactly --gpus, and a verifier's at most that many.
func (s *Settings) overrideGPUs(t *task.Task, env *task.Environment) {
	if s.GPUs < 0 {
		return
	}
	whose, asked := "verifier", env.Resources.GPUs
	env.Resources.GPUs = min(s.GPUs, asked)
	if env == &t.Environment {
		whose = "task"
		env.Resources.GPUs = s.GPUs
	}
	if s.GPUs < asked {
		t.Downgrades.Add(downgrade.New(downgrade.FewerGPUs, "The %s was given %d GPUs, and asks for %d.", whose, s.GPUs, asked))
	}
}

func (s *Settings) overrideImage(t *task.Task, env *task.Environment) {
	if s.Image == "" {
		return
	}
	if env.Image != "" || env.Recipe != "" || env.Compose != "" {
		t.Downgrades.Add(downgrade.New(downgrade.EnvironmentReplaced, "The task's own environment was replaced by --image %s.", s.Image))
	}
	env.Image = s.Image
	env.Recipe = ""
	if s.Image == HostImage {
		env.Image = ""
		env.Container = env.Compose != "" || t.NeedsUsers(env)
	}
}

func (s *Settings) overrideReplayTimeout(t *task.Task) {
	if s.ReplayTimeout == 0 || t.Replay == nil || s.ReplayTimeout == t.Replay.TimeoutSeconds {
		return
	}
	changed := downgrade.New(downgrade.ReplayTimeout,
		"The replay's time limit is %g seconds in this job, instead of the task's %g.", s.ReplayTimeout, t.Replay.TimeoutSeconds)
	t.Downgrades.Add(changed)
	t.Replay.TimeoutSeconds = s.ReplayTimeout
	if t.Brief != "" {
		t.Brief += "\n\n" + changed.Text
	}
}
