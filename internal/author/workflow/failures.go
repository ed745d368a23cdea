package workflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/author/repository"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

var (
	stepBegan  = plaintext.Pattern(`(?m)step \d+ of \d+$`)
	stepFailed = plaintext.Pattern(`(?m)step \d+ exited \d+$`)
	// fatalError matches the last words of a program that has stopped on an error, or a shell's about one that it could not run.
	fatalError = plaintext.AnyOf(
		`(?m)^Traceback \(most recent call last\):\n(?:[ \t].*\n)+\S.*$`,
		`(?m)^(Execution halted|ERROR: LoadError: .*|Fortran runtime error: .*|make(\[\d+\])?: \*\*\* .*)$`,
		`(?m)^\S+: (line )?\d+: .*(not found|No such file or directory|Permission denied|cannot execute|Segmentation fault|Killed).*$`,
		`(?m)^\S+: (can't open file .*|error while loading shared libraries: .*)$`,
	)
	// chained matches what follows a traceback of Python's that only led to the next.
	chained = plaintext.Pattern(`^\s*(During handling of the above|The above exception was)`)
)

// A Failure is a step that failed, by its place in Steps, and what it printed.
type Failure struct {
	Step   int
	Output string
}

// outputs splits what a run of the Script printed by step. The middle of a long log is cut, so some steps may be left empty.
func (w Workflow) outputs(log string) []string {
	outputs := make([]string, max(len(w.Steps), 1))
	place, from := 0, 0
	for _, at := range stepBegan().FindAllStringIndex(log, -1) {
		var step, steps int
		_, _ = fmt.Sscanf(log[at[0]:at[1]], "step %d of %d", &step, &steps)
		if steps == len(w.Steps) && step > place+1 && step <= steps { // Otherwise it is a line of the code's own.
			outputs[place] = log[from:at[0]]
			place, from = step-1, at[1]
		}
	}
	outputs[place] = log[from:]
	return outputs
}

// Failures finds the steps that failed in what a failed run of the Script printed.
func (w Workflow) Failures(log string) (failures []Failure) {
	for _, output := range w.outputs(log) {
		var step, code int
		if at := stepFailed().FindStringIndex(output); at != nil {
			_, _ = fmt.Sscanf(output[at[0]:at[1]], "step %d exited %d", &step, &code)
			if step >= 1 && step <= len(w.Steps) {
				failures = append(failures, Failure{Step: step - 1, Output: output[:at[0]]})
			}
		}
	}
	if len(failures) == 0 {
		return []Failure{{Step: max(len(w.Steps)-1, 0), Output: log}}
	}
	return failures
}

// Ignored finds the first error that each step went on after, as a shell script without set -e does. Its Output ends with that error.
// failed lists the steps that failed in the end.
func (w Workflow) Ignored(log string, failed []Failure) (ignored []Failure) {
	outputs := w.outputs(plaintext.WithoutColours(log))
	for i, step := range w.Steps {
		output := outputs[i]
		end := firstFatalError(output)
		if end < 0 || step.MayFail {
			continue
		}
		// Any other program that fails may report one error in several ways, as Jupyter does.
		isScript := repository.HasWord(step.Command, "bash") || repository.HasWord(step.Command, "sh")
		endedOnIt := func(f Failure) bool {
			return f.Step == i && (!isScript || plaintext.ErrorLine(f.Output, 400) == plaintext.ErrorLine(output[:end], 400))
		}
		if !slices.ContainsFunc(failed, endedOnIt) {
			ignored = append(ignored, Failure{Step: i, Output: strings.TrimSpace(output[:end])})
		}
	}
	return ignored
}

// firstFatalError returns where the first error in some output ends, or -1.
func firstFatalError(output string) int {
	for _, at := range fatalError().FindAllStringIndex(output, -1) {
		if !chained().MatchString(output[at[1]:]) {
			return at[1]
		}
	}
	return -1
}
