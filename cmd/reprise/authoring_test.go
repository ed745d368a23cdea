package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"
)

func init() {
	scriptCommands["conforms"] = conformsCommand
	scriptCommands["follow"] = followCommand
	scriptCommands["action"] = actionCommand
}

// conforms SCHEMA FILE validates a JSON file. FILE may be stdout.
func conformsCommand(ts *testscript.TestScript, negate bool, args []string) {
	var schema jsonschema.Schema
	var document any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &schema))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[1])), &document))
	resolved, err := schema.Resolve(nil)
	ts.Check(err)
	if err := resolved.Validate(document); (err != nil) != negate {
		ts.Fatalf("validating %s gave: %v", args[1], err)
	}
}

var codeBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?")

// follow PAGE runs a page's sh blocks in order. A text block right after one holds lines that it
// must print; "..." ends a line early. A block must exit 1 if those say FAILED, and otherwise 0.
// A page marks as bash what a test cannot run; package cli checks that such commands parse.
func followCommand(ts *testscript.TestScript, _ bool, args []string) {
	blocks := codeBlock.FindAllStringSubmatch(ts.ReadFile(args[0]), -1)
	if len(blocks) == 0 {
		ts.Fatalf("%s has no commands", args[0])
	}
	for _, block := range blocks {
		code, want := 0, 0
		if strings.Contains(block[2], "FAILED") {
			want = 1
		}
		err := ts.Exec("bash", "-euo", "pipefail", "-c", block[1])
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			code = exit.ExitCode()
		} else {
			ts.Check(err)
		}
		if code != want {
			ts.Fatalf("this exited %d, not %d:\n%s", code, want, block[1])
		}
		for line := range strings.Lines(block[2]) {
			line, _ = strings.CutSuffix(strings.TrimSpace(line), "...")
			if !strings.Contains(ts.ReadFile("stdout"), line) {
				ts.Fatalf("this did not print %q:\n%s", line, block[1])
			}
		}
	}
}

var inputExpression = regexp.MustCompile(`^\$\{\{ inputs\.(\w+) }}$`)

// action CODE INPUT=VALUE... runs the grading step of action.yml as a runner does, and expects that exit code.
// In a value, \n is a new line.
func actionCommand(ts *testscript.TestScript, _ bool, args []string) {
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				ID, Run string
				Env     map[string]string
			}
		}
	}
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(ts.Getenv("REPO")+"/action.yml")), &action))
	inputs := map[string]string{}
	for name, input := range action.Inputs {
		inputs[name] = input.Default
	}
	for _, arg := range args[1:] {
		name, value, _ := strings.Cut(arg, "=")
		inputs[name] = strings.ReplaceAll(value, `\n`, "\n")
	}
	command := []string{args[0], "env"}
	for _, step := range action.Runs.Steps {
		if strings.Contains(step.Run, "${{") {
			ts.Fatalf("an expression is pasted into the script of the step %q", step.ID)
		}
		if step.ID != "grade" {
			continue
		}
		for name, expression := range step.Env {
			command = append(command, name+"="+inputs[inputExpression.FindStringSubmatch(expression)[1]])
		}
		ts.Check(os.WriteFile(ts.MkAbs("step.sh"), []byte(step.Run), 0o644))
	}
	exitsCommand(ts, false, append(command, "bash", "--noprofile", "--norc", "-eo", "pipefail", "step.sh"))
}
