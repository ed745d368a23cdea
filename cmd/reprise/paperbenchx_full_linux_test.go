//go:build integration && full

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

// shapes is a repository of packages in the shapes of PaperBenchX's families, with a judge for their verifiers.
type shapes struct {
	*testing.T
	dir       string
	judgeDown atomic.Bool
}

func newShapes(t *testing.T) *shapes {
	s := &shapes{T: t, dir: t.TempDir()}
	archive, err := txtar.ParseFile("testdata/paperbenchx/repository.txtar")
	s.check(err)
	s.check(txtar.Write(archive, s.dir))
	for _, shape := range []string{"biology", "host", "meep"} {
		s.check(os.CopyFS(filepath.Join(s.dir, "tasks", shape), os.DirFS(filepath.Join(s.dir, "common"))))
	}
	judge := modeltest.New(func(call modeltest.Call) modeltest.Answer {
		switch {
		case s.judgeDown.Load() && strings.Contains(call.Last().Text(), "PACKAGE JUDGE"):
			return modeltest.Answer{Status: 400}
		case gjson.GetBytes(call.Body, "model").Str == "strict":
			return modeltest.Answer{Text: "no"}
		}
		return modeltest.Answer{Text: "yes"}
	})
	t.Cleanup(judge.Close)
	t.Setenv("FAKE_BASE_URL", judge.URL+"/v1")
	return s
}

func (s *shapes) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// reprise runs a command in the repository, and returns what it printed.
func (s *shapes) reprise(wantExit int, args ...string) string {
	s.Helper()
	var said strings.Builder
	cmd := exec.Command("reprise", args...)
	cmd.Dir = s.dir
	cmd.Stderr = &said
	output, _ := cmd.Output()
	if code := cmd.ProcessState.ExitCode(); code != wantExit {
		s.Fatalf("reprise %v exited %d, want %d:\n%s%s", args, code, wantExit, &said, gjson.GetBytes(output, "trials.#.error"))
	}
	return string(output)
}

// wantEach checks that a job's three trials all have a value at a path.
func (s *shapes) wantEach(job, path, want string) {
	s.Helper()
	if got := gjson.Get(job, "trials.#."+path+"|@ugly").Raw; got != fmt.Sprintf("[%s,%[1]s,%[1]s]", want) {
		s.Fatalf("%s is %s, want %s in each:\n%s", path, got, want, gjson.Get(job, "trials.#.[task,error,downgrades]"))
	}
}

// wantOfficialRewards runs the packages through a judge's outage, resumes the job, and regrades it with another judge.
func (s *shapes) wantOfficialRewards(sandbox string, flags ...string) {
	s.judgeDown.Store(true)
	run := []string{"run", "tasks", "-a", "script:solver.sh", "--judge", "fake/kind", "--auditor", "none", "-o", "job", "--json"}
	job := s.reprise(3, append(append(run, "--sandbox", sandbox), flags...)...)
	s.wantEach(job, "error.kind", `"verifier_model"`)
	const replayed = "logs/verifier-1/native_replay/outputs/sandbox.json"
	host := gjson.Get(job, `trials.#(task=="paperbenchx/host").dir`).Str
	firstReplay := s.reprise(0, "files", host, replayed)
	attempts := gjson.Get(job, "trials.#.spent.seconds").Raw

	s.judgeDown.Store(false)
	job = s.reprise(0, "resume", "job", "--json")
	s.wantEach(job, "score", "0.7")
	s.wantEach(job, "stage_scores", `{"Execution":1,"Modeling":1,"Validation":0}`)
	s.wantEach(job, "conditions.sandbox", `"`+sandbox+`"`)
	if kinds := gjson.Get(job, "trials.#.downgrade_kinds").Raw; strings.Contains(kinds, "unofficial") || strings.Contains(kinds, "afresh") {
		s.Errorf("the downgrades are %s", gjson.Get(job, "trials.#.downgrades"))
	}
	if gjson.Get(job, "trials.#.spent.seconds").Raw != attempts || s.reprise(0, "files", host, replayed) != firstReplay {
		s.Error("the outage has cost an attempt, or the host package's replay")
	}

	s.wantEach(s.reprise(0, "regrade", "job", "--judge", "fake/strict", "--json"), "score", "0.6")
	s.reprise(0, "verify", "job")
}

// importMeep gives an engine the packages' base image. The same root stands in for the image of the host package's verifier.
func importMeep(t *testing.T, engine dockertest.Engine) {
	root, err := os.Open(os.Getenv("REPRISE_TEST_MEEP"))
	if err != nil {
		t.Fatalf("REPRISE_TEST_MEEP must name an archive; see .ci/full-parts/meep.sh: %v", err)
	}
	defer root.Close()
	engine.Import(t, "localhost/meep:1", root)
	tag := exec.Command("docker", "-H", engine.Host, "tag", "localhost/meep:1", "python:3.12-slim-bookworm")
	if output, err := tag.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestFullPaperBenchXShapesInDocker(t *testing.T) {
	importMeep(t, useDocker(t))
	newShapes(t).wantOfficialRewards("docker")
}
