//go:build integration && full

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/job/slurm/slurmtest"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
)

// shapes is a repository of packages in the shapes of PaperBenchX's families, with a judge for their verifiers.
type shapes struct {
	*testing.T
	dir string
	// asUser, if set, starts the command line that runs reprise as an ordinary user.
	asUser    []string
	judgeURL  string
	judgeDown atomic.Bool
}

// writeShapes writes the repository, in a folder that any user can enter.
func writeShapes(t *testing.T) *shapes {
	dir, err := os.MkdirTemp("/tmp", "reprise-shapes-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := openShapes(t, dir)
	archive, err := txtar.ParseFile("testdata/paperbenchx/repository.txtar")
	s.check(errors.Join(err, os.Chmod(dir, 0o755)))
	s.check(txtar.Write(archive, dir))
	for _, shape := range []string{"biology", "host", "meep"} {
		s.check(os.CopyFS(filepath.Join(dir, "tasks", shape), os.DirFS(filepath.Join(dir, "common"))))
	}
	return s
}

func openShapes(t *testing.T, dir string) *shapes {
	s := &shapes{T: t, dir: dir}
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
	s.judgeURL = judge.URL + "/v1"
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
	line := slices.Concat(s.asUser, []string{"reprise"}, args)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "FAKE_BASE_URL="+s.judgeURL)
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
	job := s.reprise(3, slices.Concat(run, []string{"--sandbox", sandbox}, flags)...)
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

// readRoot reads the archive of a root file system that .ci/full-parts/meep.sh made.
func (s *shapes) readRoot(file string) []byte {
	root, err := os.ReadFile(filepath.Join(os.Getenv("REPRISE_TEST_MEEP"), file))
	if err != nil {
		s.Fatalf("REPRISE_TEST_MEEP must be set; see .ci/full-parts/meep.sh: %v", err)
	}
	return root
}

// useDocker starts an engine that has the packages' base image, and a stand-in for that of the host package's verifier.
func (s *shapes) useDocker() {
	engine := useDocker(s.T)
	engine.Import(s, "localhost/meep:1", bytes.NewReader(s.readRoot("meep.tar")))
	engine.Import(s, "python:3.12-slim-bookworm", bytes.NewReader(s.readRoot("python.tar")))
}

// leaveDocker builds the packages' image, and hands the repository to an ordinary user who has no container engine.
// A registry on loopback stands in for the public one.
func (s *shapes) leaveDocker() {
	s.useDocker()
	s.reprise(0, "image", "build", "tasks", "--out", "images")
	public := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	s.Cleanup(public.Close)
	image, err := mutate.AppendLayers(empty.Image, static.NewLayer(s.readRoot("python.tar"), types.DockerUncompressedLayer))
	s.check(err)
	config, err := image.ConfigFile()
	s.check(err)
	config.OS = "linux"
	config.Architecture = runtime.GOARCH
	image, err = mutate.ConfigFile(image, config)
	s.check(err)
	tag, err := name.NewTag(strings.TrimPrefix(public.URL, "http://") + "/library/python:3.12-slim-bookworm")
	s.check(err)
	s.check(remote.Write(tag, image))
	s.Setenv("REPRISE_REGISTRY_MIRROR", public.URL)

	setup := exec.Command("sh", "-ec", `mkdir bin tmp; cp "$(command -v reprise)" bin
{ cat /etc/passwd; echo "tester:x:4242:4242::$PWD:/bin/sh"; } >accounts/passwd
{ cat /etc/group; echo tester:x:4242:; } >accounts/group
chown -R 4242:4242 .; chown -R 0:0 accounts`)
	setup.Dir = s.dir
	if output, err := setup.CombinedOutput(); err != nil {
		s.Fatalf("%v: %s", err, output)
	}
	s.becomeUser()
}

// withAccounts starts a command line that runs in the repository with the ordinary user's account.
var withAccounts = []string{"unshare", "--mount", "bash", "accounts.sh"}

func (s *shapes) becomeUser() {
	s.asUser = slices.Concat(withAccounts, []string{
		"setpriv", "--reuid", "4242", "--regid", "4242", "--clear-groups", "env", "-u", "REPRISE_CACHE", "-u", "XDG_CACHE_HOME",
		"HOME=" + s.dir, "TMPDIR=" + s.dir + "/tmp", "PATH=" + s.dir + "/bin:" + s.dir + "/apptainer/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"DOCKER_HOST=unix://" + s.dir + "/none", "CONTAINER_HOST=unix://" + s.dir + "/none", "REPRISE_IMAGES=" + s.dir + "/images",
	})
}

func TestFullPaperBenchXShapesInDocker(t *testing.T) {
	s := writeShapes(t)
	s.useDocker()
	s.wantOfficialRewards("docker")
}

func TestFullPaperBenchXShapesAsAnOrdinaryUser(t *testing.T) {
	s := writeShapes(t)
	s.leaveDocker()
	s.wantOfficialRewards("native")
}

// The test starts itself again in the repository, so that the cluster's nodes know the ordinary user too.
func TestFullPaperBenchXShapesUnderSlurm(t *testing.T) {
	if _, err := os.Stat("accounts.sh"); err == nil {
		slurmtest.Run(t, func(t *testing.T) {
			cluster := os.Getenv(slurmtest.Folder)
			dir, err := os.Getwd()
			s := openShapes(t, dir)
			s.check(errors.Join(err, os.Chmod(cluster, 0o755)))
			s.becomeUser()
			s.wantOfficialRewards("apptainer", "--on", "slurm")
		})
		return
	}
	s := writeShapes(t)
	s.leaveDocker()
	// The cluster has no network, so one trial fills the cache first.
	s.reprise(0, "run", "tasks/host", "-a", "script:solver.sh", "--judge", "fake/kind", "--auditor", "none", "--sandbox", "apptainer")
	self, err := os.Executable()
	s.check(err)
	line := slices.Concat(withAccounts, []string{self, "-test.v", "-test.run", "^" + t.Name() + "$"})
	again := exec.Command(line[0], line[1:]...)
	again.Dir = s.dir
	if output, err := again.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Errorf("%v\n%s", err, output)
	}
}
