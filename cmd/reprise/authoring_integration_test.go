//go:build integration

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// actionlint reads an action's steps only as a workflow's, and its inputs and outputs only where a workflow uses it.
func TestIntegrationActionlint(t *testing.T) {
	tools := os.Getenv("REPRISE_ACTIONLINT")
	if tools == "" {
		t.Fatal("REPRISE_ACTIONLINT is not set; run .ci/run")
	}
	action, actionErr := os.ReadFile("../../action.yml")
	guide, guideErr := os.ReadFile("../../docs/guides/authors.md")
	if err := errors.Join(actionErr, guideErr); err != nil {
		t.Fatal(err)
	}
	_, steps, _ := strings.Cut(string(action), "  using: composite\n")
	inputs := regexp.MustCompile(`(?s)\ninputs:\n.*?\n\n`).Find(action)
	asWorkflow := "on:\n  workflow_dispatch:" + strings.ReplaceAll(string(inputs), "\n", "\n    ") +
		"\njobs:\n  action:\n    runs-on: ubuntu-24.04" + strings.ReplaceAll("\n"+steps, "\n", "\n  ")
	example := strings.Replace(string(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(guide)[1]),
		"reprise-eval/reprise@main", "./", 1)

	lint := func(workflow string) (string, error) {
		dir := t.TempDir()
		workflows := filepath.Join(dir, ".github/workflows")
		if err := errors.Join(os.MkdirAll(workflows, 0o755), os.Mkdir(filepath.Join(dir, ".git"), 0o755),
			os.WriteFile(filepath.Join(dir, "action.yml"), action, 0o644),
			os.WriteFile(filepath.Join(workflows, "test.yml"), []byte(workflow), 0o644)); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(filepath.Join(tools, "actionlint"), "-shellcheck", filepath.Join(tools, "shellcheck"))
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	workflows := []string{asWorkflow, example}
	for _, name := range []string{"ci.yml", "release.yml"} {
		own, err := os.ReadFile("../../.github/workflows/" + name)
		if err != nil {
			t.Fatal(err)
		}
		workflows = append(workflows, string(own))
	}
	for _, workflow := range workflows {
		if out, err := lint(workflow); err != nil {
			t.Errorf("%v\n%s\n%s", err, out, workflow)
		}
	}
	for _, broken := range []string{strings.Replace(asWorkflow, `"$TASK"`, "$TASK", 1), strings.Replace(example, "task:", "tasks:", 1)} {
		if _, err := lint(broken); err == nil {
			t.Errorf("actionlint passes this:\n%s", broken)
		}
	}
}

func TestIntegrationClassicsAreSound(t *testing.T) { runScripts(t, "testdata/soundness") }
