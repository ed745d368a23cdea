//go:build integration

// Package outside_test uses the Go package and the Python wheel as their users do: from folders outside the repository.
package outside_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var repository = must(filepath.Abs("../.."))

// run runs a command in a folder, with further variables, and returns what it printed.
func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// The examples have an agent, a format and a sandbox of their own. In another module they cannot import internal packages.
func TestIntegrationExamplesPassInAnotherModule(t *testing.T) {
	dir := t.TempDir()
	env := []string{"REPRISE_CACHE=" + t.TempDir()}
	run(t, repository, nil, "cp", "--parents", "-r", "example_linux_test.go", "go.sum", "suites/classics/feigenbaum-1978/solution", dir)
	run(t, dir, nil, "go", "mod", "init", "example.org/study")
	run(t, dir, nil, "go", "mod", "edit",
		"-require=github.com/reprise-eval/reprise@v0.0.0", "-replace=github.com/reprise-eval/reprise="+repository)
	output := run(t, dir, env, "go", "test", "-mod=mod", "-v", ".")
	for _, example := range []string{"ExampleAgent", "ExampleSandbox", "ExampleHarness_Resume"} {
		if !strings.Contains(output, "--- PASS: "+example) {
			t.Errorf("%s did not run:\n%s", example, output)
		}
	}
}

func TestIntegrationWheelWorksWithoutGo(t *testing.T) {
	dir := t.TempDir()
	python := filepath.Join(dir, "venv/bin/python")
	run(t, dir, nil, "/usr/bin/python3", "-m", "venv", "venv")
	run(t, dir, nil, python, "-m", "pip", "wheel", "--quiet", "--no-deps", filepath.Join(repository, "python"))
	wheels := must(filepath.Glob(filepath.Join(dir, "reprise_eval-*-py3-none-*linux*.whl")))
	if len(wheels) != 1 {
		t.Fatalf("the wheels are %q", wheels)
	}

	// From here on, go is a program that fails.
	if err := os.Symlink("/bin/false", filepath.Join(dir, "venv/bin/go")); err != nil {
		t.Fatal(err)
	}
	env := []string{"PATH=" + filepath.Join(dir, "venv/bin") + ":/usr/bin:/bin", "REPRISE_CACHE=" + t.TempDir()}
	run(t, dir, env, python, "-m", "pip", "install", "--quiet", wheels[0])
	run(t, dir, env, "cp", filepath.Join(repository, "python/tests/test_reprise.py"), ".")
	t.Log(run(t, dir, env, python, "-m", "unittest", "-v", "test_reprise"))
}
