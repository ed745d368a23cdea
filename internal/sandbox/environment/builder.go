package environment

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox/buildproxy"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/registry"
	"github.com/reprise-eval/reprise/internal/task"
)

// errNoBuilder marks the refusal of a Dockerfile that nothing on this machine can build.
var errNoBuilder = errors.New("which takes Docker, Podman or Buildah")

// findBuilder returns the program that builds Dockerfiles with no daemon, or "".
func findBuilder() string {
	programs := []string{"buildah"}
	if named := os.Getenv("REPRISE_BUILDER"); named != "" {
		programs = []string{named}
	} else if os.Getenv("CONTAINER_HOST") == "" { // or Podman's program is only a client of that service
		programs = append(programs, "podman")
	}
	for _, program := range programs {
		if found, err := exec.LookPath(program); err == nil {
			return found
		}
	}
	return ""
}

func buildOf(env task.Environment) docker.Build {
	return docker.Build{
		Context: cmp.Or(env.Context, filepath.Dir(env.Recipe)), Dockerfile: env.Recipe, Target: env.BuildTarget, Args: env.BuildArgs,
	}
}

// buildingEngine returns the first container engine that answers, or else why each does not.
func (l *Local) buildingEngine(ctx context.Context) (*docker.Engine, []refusal) {
	var refusals []refusal
	for _, engine := range l.usableEngines() {
		_, err := engine.Ping(ctx)
		if err == nil {
			return engine, nil
		}
		refusals = append(refusals, refusal{backend: engine.Name(), err: err})
	}
	return nil, refusals
}

// checkBuilder says why the environment's Dockerfile, if it has one, cannot be built for a backend that is no container engine.
func (l *Local) checkBuilder(ctx context.Context, env task.Environment) error {
	if !buildsImage(env) {
		return nil
	}
	if file, err := l.carriedArchive(ctx, env); err != nil || file != "" {
		return err
	}
	engine, refusals := l.buildingEngine(ctx)
	if engine != nil || l.builder != "" || l.isCached(ctx, env) {
		return nil
	}
	return fmt.Errorf("%s, %w (or build it elsewhere with `reprise image build`, and set %s; "+
		"or pass --image host to try this machine's own software, as a recorded downgrade): %s",
		buildNeed(env), errNoBuilder, ImagesVariable, reasons(refusals))
}

// buildWithoutDaemon has Buildah or Podman's own program build a Dockerfile, and write the image to a file.
func (l *Local) buildWithoutDaemon(ctx context.Context, b docker.Build, file string) error {
	scratch, err := os.MkdirTemp("", "reprise-build-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	settingsFile := filepath.Join(scratch, "registries.conf")
	settings, err := registry.BuildahSettings()
	if err := cmp.Or(err, os.WriteFile(settingsFile, settings, 0o600)); err != nil {
		return err
	}

	step := progress.Start(l.progress(), "building "+b.Dockerfile)
	defer step.Stop()
	run := func(args ...string) error {
		if filepath.Base(l.builder) == "buildah" { // Podman has no such flag, and lays registries.conf.d over the settings
			args = append([]string{"--registries-conf-dir", filepath.Join(scratch, "none")}, args...)
		}
		log := plaintext.NewExcerpt(2000)
		cmd := exec.CommandContext(ctx, l.builder, args...)
		cmd.Env = append(os.Environ(), "CONTAINERS_REGISTRIES_CONF="+settingsFile)
		cmd.Stdout = io.MultiWriter(step, log)
		cmd.Stderr = cmd.Stdout
		cmd.WaitDelay = 10 * time.Second
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("build %s with %s: %w\n%s", b.Dockerfile, filepath.Base(l.builder), err, log)
		}
		return nil
	}
	// Docker's format keeps what a Dockerfile's SHELL sets. The host's proxy variables may hold a login.
	idFile := filepath.Join(scratch, "id")
	recipeFile := filepath.Join(scratch, "Dockerfile")
	args := []string{"build", "--format", "docker", "--iidfile", idFile, "--file", recipeFile}
	if b.Target != "" {
		args = append(args, "--target", b.Target)
	}

	recipe, err := os.ReadFile(b.Dockerfile)
	if err != nil {
		return err
	}
	own := buildproxy.Recipe{Dockerfile: recipe, Args: b.Args}
	err = buildproxy.Build(ctx, own, buildproxy.PodmanHost(), func(r buildproxy.Recipe) error {
		if err := os.WriteFile(recipeFile, r.Dockerfile, 0o600); err != nil {
			return err
		}
		for name, value := range r.Args {
			args = append(args, "--build-arg", name+"="+value)
		}
		hostsProxy := bytes.Equal(r.Dockerfile, recipe) && !proxyHasLogin()
		return run(append(args, "--http-proxy="+fmt.Sprint(hostsProxy), b.Context)...)
	})
	if err != nil {
		return err
	}
	written, err := os.ReadFile(idFile)
	if err != nil {
		return err
	}
	id := strings.TrimPrefix(strings.TrimSpace(string(written)), "sha256:")
	err = run("push", id, "docker-archive:"+file)
	_ = run("rmi", id) // the archive replaces it, and it may be in use
	return err
}

// proxyHasLogin reports whether one of the variables that Buildah hands to a Dockerfile's commands holds a login.
func proxyHasLogin() bool {
	for _, name := range []string{"http_proxy", "https_proxy", "ftp_proxy"} {
		if strings.Contains(os.Getenv(name)+os.Getenv(strings.ToUpper(name)), "@") {
			return true
		}
	}
	return false
}
