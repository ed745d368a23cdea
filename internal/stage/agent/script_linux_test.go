package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// writeTemp writes a file into a new folder, and returns its path.
func writeTemp(t *testing.T, name, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return file
}

func parseScript(t *testing.T, file string) Agent {
	t.Helper()
	t.Setenv("REPRISE_CACHE", t.TempDir())
	a, err := Parse("script:"+file, nil)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestOracle(t *testing.T) {
	t.Run("copies a solution", func(t *testing.T) {
		f := newFixture(t, oracle{}, &task.Task{Solution: filepath.Dir(writeTemp(t, "reproduce.sh", "echo 1"))})
		f.run(result.Submitted)
		f.wantFile("reproduce.sh", "echo 1")
	})
	t.Run("runs solve.sh instead", func(t *testing.T) {
		f := newFixture(t, oracle{}, &task.Task{Solution: filepath.Dir(writeTemp(t, "solve.sh", "echo solved >out"))})
		f.run(result.Exited)
		f.wantFile("out", "solved\n")
		f.wantFile("solve.sh", "")
	})
	t.Run("needs a solution for every step", func(t *testing.T) {
		solution := filepath.Dir(writeTemp(t, "solve.sh", "true"))
		whole := &task.Task{Solution: solution, InPlace: &task.InPlace{}, Steps: []task.Step{{Solution: solution}}}
		partial := &task.Task{Solution: solution, InPlace: &task.InPlace{}, Steps: []task.Step{{Solution: solution}, {}}}
		if err := (oracle{}).Check(whole); err != nil {
			t.Error(err)
		}
		if (oracle{}).Check(partial) == nil || (oracle{}).Check(&task.Task{}) == nil {
			t.Error("a task without a solution was accepted")
		}
	})
}

func TestAScriptRunsAsItWasWhenParsed(t *testing.T) {
	const source = "echo $REPRISE_INSTRUCTION >out; exit 4\n"
	file := writeTemp(t, "agent.sh", source)
	a := parseScript(t, file)
	if err := os.WriteFile(file, []byte("exit 0"), 0o644); err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, a, &task.Task{})
	if ending := f.run(result.Exited); *ending.ExitCode != 4 {
		t.Errorf("it exited %d", *ending.ExitCode)
	}
	f.wantFile("out", BriefFile+"\n")
	if commands := modeltest.Recorded[trace.Command](f.events); len(commands) != 1 || !strings.Contains(commands[0].Command, source) {
		t.Errorf("the trace must show the source, and has %+v", commands)
	}
	if edited := parseScript(t, file).Traits(); edited.Version == a.Traits().Version || edited.Name != "script:agent.sh" {
		t.Errorf("the edited script has the traits %+v", edited)
	}
}

func TestAScriptIsStoppedAtItsTimeLimit(t *testing.T) {
	a := parseScript(t, writeTemp(t, "agent.sh", "sleep 60; echo 1 >late"))
	f := newFixture(t, a, &task.Task{Budget: budget.Limits{Seconds: 0.1}})
	f.run("out_of_time")
	f.wantFile("late", "")
}

func TestParse(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	declared := map[string]Program{"mine": {Command: "true"}, "codex": {Command: "true", Version: "own"}}
	for name, use := range map[string]ModelUse{"nop": NoModel, "oracle": NoModel, "basic": NeedsModel, "mine": NeedsModel} {
		a, err := Parse(name, declared)
		if err != nil || a.Traits().Name != name || a.Traits().Model != use {
			t.Errorf("%s gave %+v, %v", name, a, err)
		}
	}
	if a, err := Parse("codex", declared); err != nil || !strings.HasPrefix(a.Traits().Version, "own ") {
		t.Errorf("a declared program must replace a bundled one, and gave %+v, %v", a, err)
	}

	absent := "script:" + filepath.Join(t.TempDir(), "absent")
	windows := "script:" + writeTemp(t, "a.sh", "#!/bin/sh\r\ntrue\r\n")
	for name, want := range map[string]string{"basci": "basic", absent: "name a program file", windows: "CRLF"} {
		if _, err := Parse(name, declared); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q in it", name, err, want)
		}
	}
}

func TestAProgramMustPinItsPackages(t *testing.T) {
	for want, p := range map[string]Program{
		"no command":    {},
		"exact version": {Command: "true", NPM: []Package{{Package: "a@latest"}}},
		"name==version": {Command: "true", Pip: []string{"a>=1"}},
	} {
		if err := newProgram("mine", p).Check(&task.Task{Brief: "a"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q in it", p, err, want)
		}
	}
	for name, p := range bundledPrograms {
		if err := p.validate(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
