//go:build full

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

// harborRewards are what the oracle and nop earn on each package.
var harborRewards = map[string][2]float64{
	"plain": {1, 0}, "prebuilt": {1, 0}, "variables": {1, 0}, "users": {1, 0}, "entrypoint": {1, 0}, "server": {1, 0},
	"separate": {1, 0}, "compose": {1, 0}, "sidecar": {1, 0}, "steps-mean": {0.75, 0}, "steps-final": {0.5, 0.25},
}

// A contest runs the real Harbor and reprise on one engine.
type contest struct {
	testing.TB
	dir string
	env []string
}

func newContest(tb testing.TB) contest {
	dir := tb.TempDir()
	plugins := filepath.Join(dir, ".docker/cli-plugins")
	for _, err := range []error{
		writeHarborPackages(filepath.Join(dir, "packages")), os.MkdirAll(plugins, 0o755),
		os.Symlink(os.Getenv("REPRISE_COMPOSE"), filepath.Join(plugins, "docker-compose")),
	} {
		if err != nil {
			tb.Fatal(err)
		}
	}
	return contest{tb, dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir,
		"DOCKER_HOST=" + dockertest.Start(tb, "docker").Host, "REPRISE_COMPOSE=" + os.Getenv("REPRISE_COMPOSE"),
		"DOCKER_BUILDKIT=0", "HARBOR_TELEMETRY=off", "LITELLM_LOCAL_MODEL_COST_MAP=True",
	}}
}

// run runs a program with no network but the engine's socket.
func (c contest) run(args ...string) string {
	c.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("unshare", append([]string{"--net", "--"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = c.dir, c.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		c.Fatalf("%v: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

func harborTool(name string) string {
	return filepath.Join(os.Getenv("REPRISE_TEST_HARBOR"), "bin", name)
}

// rewards reads a Harbor job folder, by task.
func (c contest) rewards(job string) map[string]any {
	found := map[string]any{}
	files, _ := filepath.Glob(filepath.Join(c.dir, job, "*/result.json"))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		trial := gjson.ParseBytes(data)
		found[trial.Get("task_name").Str] = trial.Get("verifier_result.rewards").Value()
		if trial.Get("exception_info").IsObject() {
			c.Errorf("%s: %.2000s", file, trial.Get("exception_info.exception_message"))
		}
	}
	return found
}

func TestFullHarborGivesTheSameRewards(t *testing.T) {
	c := newContest(t)
	validator, _ := filepath.Abs("../../internal/format/harbor/testdata/upstream.py")
	for i, agent := range []string{"oracle", "nop"} {
		c.run("reprise", "run", "packages", "-a", agent, "-o", "ours-"+agent)
		c.run("reprise", "export", "ours-"+agent, "-o", "exported-"+agent)
		if said := c.run(harborTool("python"), validator, "validate", "exported-"+agent); strings.HasPrefix(said, "0 ") {
			t.Errorf("the export has no trajectory: %s", said)
		}
		c.run(harborTool("harbor"), "run", "-p", "packages", "-a", agent, "-o", "theirs", "--job-name", agent, "--yes", "--quiet")
		if ours, theirs := c.rewards("exported-"+agent), c.rewards("theirs/"+agent); !reflect.DeepEqual(ours, theirs) {
			t.Errorf("%s:\nreprise %v\nHarbor  %v", agent, ours, theirs)
		}
		imported := c.run("reprise", "import", "theirs/"+agent, "-o", "imported-"+agent, "--json")
		for name, want := range harborRewards {
			if got := gjson.Get(imported, `trials.#(task=="`+name+`").score`); got.Type != gjson.Number || got.Num != want[i] {
				t.Errorf("%s on %s: Harbor's job imports as %s, want %v", agent, name, got.Raw, want[i])
			}
		}
	}
}
