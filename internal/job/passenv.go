package job

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task"
)

var (
	variableName = plaintext.Pattern(`^[A-Za-z_][A-Za-z0-9_]*$`)
	secretName   = plaintext.Pattern(`(?i)token|key|secret|pass|credential|auth`)
	wordOrNumber = plaintext.Pattern(`^([a-z]+|[0-9.]+)$`)
)

// passEnv gives the tasks of one source the variables that --pass-env names.
func passEnv(tasks []*task.Task, names []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		value, set := os.LookupEnv(name)
		// Such a key is meant for grading, so no agent of this source gets it.
		if !set || slices.ContainsFunc(tasks, func(t *task.Task) bool { return keepsFromAgent(t, value) }) {
			continue
		}
		for _, t := range tasks {
			t.Environment.Env = append(t.Environment.Env, name+"="+value)
			t.Passed = append(t.Passed, name)
			if isSecret(name, value, t) {
				t.Masked = append(t.Masked, name)
				t.Secrets = append(t.Secrets, value)
			}
		}
	}
}

// keepsFromAgent reports whether a task's own files ask for a secret, and only for its verifier, solution or services.
func keepsFromAgent(t *task.Task, value string) bool {
	isValue := func(variable string) bool { return strings.HasSuffix(variable, "="+value) }
	return slices.Contains(t.Secrets, value) && !slices.ContainsFunc(t.Environment.Env, isValue)
}

// isSecret reports whether a value is kept out of the records. A setting such as DATASET=imagenet is not: results are
// read from the records, so blanking it out could change a score.
func isSecret(name, value string, t *task.Task) bool {
	if len(value) < task.ShortestSecret {
		return false
	}
	return secretName().MatchString(name) || !wordOrNumber().MatchString(value) && !strings.Contains(t.Brief, value)
}

// unsetVariables lists what is wrong with the variables that --pass-env names.
func (s *Settings) unsetVariables() (problems []string) {
	for _, name := range s.PassEnv {
		if _, set := os.LookupEnv(name); !set {
			problems = append(problems, fmt.Sprintf("the variable %s, which --pass-env names, is not set; export it", name))
		}
	}
	return problems
}
