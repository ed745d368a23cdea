//go:build integration && full

package peers

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

// A job is what every tool is asked to run.
type job struct {
	tasks, out, modelURL string
	concurrency          int
}

// A tool is a harness, set up as its documentation suggests.
type tool struct {
	name string
	run  func(job) []string
	// solved counts the trials of a finished job that got the full score.
	solved func(testing.TB, job) int
	// list loads a folder of tasks and runs none. It starts with the program.
	list func(testing.TB, int) []string
}

// An arena is one Docker engine, and a home folder for the tools that use it.
type arena struct {
	home string
	env  []string

	native, docker, harbor, inspect tool
}

func newArena(tb testing.TB) *arena {
	installed := os.Getenv("REPRISE_TEST_PEERS")
	if installed == "" {
		tb.Fatal("REPRISE_TEST_PEERS must name what .ci/full-parts/peers.sh installs")
	}
	docker := filepath.Join(installed, "docker")
	engine := dockertest.StartFrom(tb, "docker", docker)
	root := must(os.Open(filepath.Join(installed, "image.tar")))
	defer func() { _ = root.Close() }()
	engine.Import(tb, image, root)

	a := &arena{home: tb.TempDir()}
	a.env = []string{
		"PATH=" + docker + ":/usr/bin:/bin", "HOME=" + a.home, "DOCKER_HOST=" + engine.Host,
		"HARBOR_TELEMETRY=off", "LITELLM_LOCAL_MODEL_COST_MAP=True", "LAB_API_KEY=" + modeltest.Key, "OPENAI_API_KEY=" + modeltest.Key,
	}
	plugins := filepath.Join(a.home, ".docker/cli-plugins")
	reprise := filepath.Join(a.home, "reprise")
	build := exec.Command("go", "build", "-o", reprise, "../../cmd/reprise")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := errors.Join(build.Run(), os.CopyFS(a.home, os.DirFS("testdata")), os.MkdirAll(plugins, 0o755),
		os.Symlink(filepath.Join(docker, "docker-compose"), filepath.Join(plugins, "docker-compose"))); err != nil {
		tb.Fatal(err)
	}
	a.native, a.docker = a.newReprise("reprise", reprise, "native"), a.newReprise("reprise on Docker", reprise, "docker")
	a.harbor, a.inspect = newHarbor(filepath.Join(installed, "harbor/bin/harbor")), a.newInspect(filepath.Join(installed,
		"inspect/bin/inspect"))
	return a
}

func (a *arena) newReprise(name, program, sandbox string) tool {
	return tool{
		name: name,
		run: func(j job) []string {
			return []string{
				program, "run", j.tasks, "-a", "basic", "-m", "lab/solver", "--sandbox", sandbox, "-n",
				strconv.Itoa(j.concurrency), "-o", j.out,
			}
		},
		solved: func(tb testing.TB, j job) int {
			return int(gjson.GetBytes(a.output(tb, program, "report", j.out, "--json"), `trials.#(verdict=="reproduced")#|#`).Int())
		},
		list: func(tb testing.TB, n int) []string { return []string{program, "task", "list", writeTasks(tb, n)} },
	}
}

func newHarbor(program string) tool {
	return tool{
		name: "Harbor",
		run: func(j job) []string {
			return []string{program, "run", "-p", j.tasks, "-a", "terminus-2", "-m", "openai/solver", "--ak", "api_base=" + j.modelURL,
				"--ak", "record_terminal_session=false", "-n", strconv.Itoa(j.concurrency), "-o",
				j.out, "--job-name", "job", "--yes", "--quiet"}
		},
		solved: func(_ testing.TB, j job) (n int) {
			for _, file := range must(filepath.Glob(filepath.Join(j.out, "job/*/result.json"))) {
				if trial := gjson.ParseBytes(must(os.ReadFile(file))); trial.Get("verifier_result.rewards.reward").Num == 1 &&
					!trial.Get("exception_info").IsObject() {
					n++
				}
			}
			return n
		},
		// Harbor has no command that lists local tasks. This is the nearest.
		list: func(tb testing.TB, n int) []string {
			return []string{program, "run", "-p", writeTasks(tb, n), "--dry-run"}
		},
	}
}

func (a *arena) newInspect(program string) tool {
	return tool{
		name: "Inspect",
		run: func(j job) []string {
			n := strconv.Itoa(j.concurrency)
			return []string{program, "eval", "inspect_task.py", "-T", "path=" + j.tasks, "--model", "openai-api/lab/solver",
				"--max-samples", n, "--max-sandboxes", n, "--max-connections", n, "--log-dir", j.out, "--display", "none"}
		},
		solved: func(tb testing.TB, j job) int {
			log := must(filepath.Glob(filepath.Join(j.out, "*.eval")))[0]
			dump := gjson.ParseBytes(a.output(tb, program, "log", "dump", log))
			if failure := dump.Get("error.traceback"); failure.Exists() { // it exits 0 all the same
				tb.Fatal(failure)
			}
			return int(dump.Get(`samples.#(scores.verifier.value==1)#|#`).Int())
		},
		// What Inspect lists is task files.
		list: func(tb testing.TB, n int) []string {
			dir, source := tb.TempDir(), must(os.ReadFile("testdata/inspect_task.py"))
			for i := range n {
				if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("sum_%03d.py", i)), source, 0o644); err != nil {
					tb.Fatal(err)
				}
			}
			return []string{program, "list", "tasks", must(filepath.Rel(a.home, dir))}
		},
	}
}

func (a *arena) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = a.home, a.env
	return cmd
}

func (a *arena) output(tb testing.TB, args ...string) []byte {
	var said bytes.Buffer
	cmd := a.command(args...)
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%v: %v\n%s%s", args, err, out, &said)
	}
	return out
}

// solve runs a job to its end and returns its wall time. watch, if set, runs beside the tool until it ends.
// A job in which any trial failed measures nothing.
func (a *arena) solve(
	tb testing.TB, t tool, model *solver, tasks, concurrency int, watch func(pid int, ended <-chan struct{}),
) time.Duration {
	server := modeltest.New(model.answer)
	defer server.Close()
	j := job{tasks: writeTasks(tb, tasks), out: tb.TempDir(), modelURL: server.URL + "/v1", concurrency: concurrency}
	var said bytes.Buffer
	cmd := a.command(t.run(j)...)
	cmd.Env = append(cmd.Environ(), "LAB_BASE_URL="+j.modelURL)
	cmd.Stdout = &said
	cmd.Stderr = &said
	began, ended := time.Now(), make(chan struct{})
	err := cmd.Start()
	if err != nil {
		tb.Fatal(err)
	}
	var took time.Duration
	go func() { err = cmd.Wait(); took = time.Since(began); close(ended) }()
	if watch != nil {
		watch(cmd.Process.Pid, ended)
	}
	<-ended
	if err != nil {
		tb.Fatalf("%s: %v\n%s", t.name, err, &said)
	}
	if solved := t.solved(tb, j); solved != tasks || len(server.Rejected()) > 0 {
		tb.Fatalf("%s solved %d of %d; the model rejected %q\n%s", t.name, solved, tasks, server.Rejected(), &said)
	}
	return took
}
