//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

// useDocker starts an engine, and points the programs that the test runs at it.
func useDocker(tb testing.TB) dockertest.Engine {
	engine := dockertest.Start(tb, "docker")
	tb.Setenv("DOCKER_HOST", engine.Host)
	tb.Setenv("REPRISE_CACHE", tb.TempDir())
	return engine
}

// runJob runs a new job, and returns its trials and what it said on standard error.
func runJob(tb testing.TB, args ...string) (gjson.Result, string) {
	tb.Helper()
	var said strings.Builder
	cmd := exec.Command("reprise", append([]string{"run", "--json", "-o", tb.TempDir()}, args...)...)
	cmd.Stderr = &said
	output, err := cmd.Output()
	if !gjson.ValidBytes(output) {
		tb.Fatalf("%v: %s", err, &said)
	}
	return gjson.GetBytes(output, "trials"), said.String()
}

func TestIntegrationDockerfileTask(t *testing.T) {
	engine, tasks := useDocker(t), t.TempDir()
	for name, dockerfile := range map[string]string{
		"built":  "FROM " + dockertest.Base + "\nRUN touch /built\nUSER daemon",
		"broken": "FROM " + dockertest.Base + "\nRUN echo no such package; false",
	} {
		dir := filepath.Join(tasks, name)
		if err := os.CopyFS(dir, os.DirFS("testdata/fixtures/line")); err != nil {
			t.Fatal(err)
		}
		config, _ := os.ReadFile(dir + "/task.toml")
		for file, content := range map[string]string{
			"environment/Dockerfile": dockerfile, "task.toml": strings.Replace(string(config), "line-fit", name, 1),
			"solution/reproduce.sh": `mkdir -p outputs; [ -e /built -a -s /home/inputs/points.txt ] && echo '{"slope": ` +
				`0.5}' >outputs/results.json`,
		} {
			if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, backend := range []string{"auto", "native"} {
		trials, said := runJob(t, tasks, "-a", "oracle", "--sandbox", backend)
		built := trials.Get(`#(task=="example/built")`)
		broken := trials.Get(`#(task=="example/broken")`)
		if built.Get("claims.0.measured").Num != 0.5 || broken.Get("status").Str != "unscored" ||
			!strings.Contains(broken.Get("error.message").Str, "no such package") {
			t.Errorf("%s: got %s", backend, trials.Raw)
		}
		if strings.Contains(said, "Using docker for a task where it needs environment/Dockerfile built") != (backend == "auto") {
			t.Errorf("%s: said %s", backend, said)
		}
	}
	if n := engine.Containers(t); n > 0 {
		t.Errorf("%d containers are left", n)
	}
}
