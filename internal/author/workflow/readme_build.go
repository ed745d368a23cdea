package workflow

import (
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/author/repository"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

// This file reads a README's commands that compile programs, and those that start what was compiled.

const cmakeLists = "CMakeLists.txt"

var (
	buildHeading = plaintext.Pattern(`(?i)build|compil|install`)
	compiler     = plaintext.Pattern(`^(gcc|g\+\+|cc|c\+\+|gfortran)$`)
	// builtPath matches the word by which a compiled program is started.
	builtPath = plaintext.Pattern(`^\./|^(build|bin)/[\w/-]+$`)
)

// buildIn returns the commands that compile programs, from a README's first section on building or installing.
func (f finder) buildIn(name string, all []section) []readmeStep {
	reader := f.readerOf(name)
	for _, s := range all {
		if len(reader.steps) == 0 && slices.ContainsFunc(s.headings, buildHeading().MatchString) &&
			!slices.ContainsFunc(s.headings, isOtherHeading) {
			reader.read(s, false)
		}
	}
	return slices.DeleteFunc(reader.steps, func(s readmeStep) bool { return !f.builds(s) || builtPath().MatchString(s.Command) })
}

// builds reports whether a step may compile programs.
func (f finder) builds(s readmeStep) bool {
	return strings.HasPrefix(s.Command, "make ") || s.Main() == cmakeLists || compilers[f.Language(s.Programs[0])] != ""
}

// readCompiled takes a command that compiles some of the repository's sources, or that starts what an earlier step has built.
// It reports whether the command is either.
func (r *readmeReader) readCompiled(command string, words []string) bool {
	step := readmeStep{Step: Step{Dir: r.dir, Command: command}, block: r.blocks}
	switch name := path.Join(r.dir, words[0]); {
	case compiler().MatchString(words[0]):
		step.Programs = r.sourcesNamed(words[1:])
		step.starts = strings.Join(step.Programs, " ")
	case r.isCMakes(words):
		step.Programs = []string{cmakeLists}
		step.starts = command
		if words[0] == "cmake" && !r.HasFolder(r.dir) {
			step.Dir = "."
			step.Command = "mkdir -p " + Word(r.dir) + " && cd " + Word(r.dir) + " && " + command
		}
	case builtPath().MatchString(words[0]) && !repository.IsCode(name) && !r.HasFolder(name):
		r.addBuild(words[0])
		for _, earlier := range r.steps {
			if r.builds(earlier) {
				step.Programs = earlier.Programs
			}
		}
		step.Dir = r.dir
		step.starts = name
		step.arguments = words[1:]
	}
	if len(step.Programs) > 0 {
		r.steps = append(r.steps, step)
	}
	return len(step.Programs) > 0
}

// sourcesNamed lists the sources that a compiler's arguments name.
func (r *readmeReader) sourcesNamed(arguments []string) []string {
	return r.Matching(func(file string) bool {
		return compilers[r.Language(file)] != "" && slices.ContainsFunc(arguments, func(word string) bool {
			matches, _ := path.Match(path.Join(r.dir, word), file) // A malformed pattern matches nothing.
			return matches
		})
	})
}

// isCMakes reports whether a command builds by CMake, or by the Makefile that CMake has written.
func (r *readmeReader) isCMakes(words []string) bool {
	if !r.Has(cmakeLists) || slices.Contains(words, "install") || slices.Contains(words, "--install") {
		return false
	}
	isConfigured := slices.ContainsFunc(r.steps, func(s readmeStep) bool { return s.Main() == cmakeLists })
	return words[0] == "cmake" || words[0] == "make" && isConfigured && !r.Has(path.Join(r.dir, "Makefile"))
}

// addBuild puts the README's section on building before the start of a program, if no step so far compiles.
func (r *readmeReader) addBuild(program string) {
	if len(r.build) == 0 || slices.ContainsFunc(r.steps, r.builds) {
		return
	}
	r.steps = append(r.steps, r.build...)
	if r.dir == r.top && path.Dir(program) == "." { // It is started from where it was built.
		r.dir = r.build[len(r.build)-1].Dir
	}
}
