package environment

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// engineBackend runs containers through Docker or Podman.
type engineBackend struct{ *docker.Engine }

func (b engineBackend) name() string         { return b.Name() }
func (b engineBackend) abilities() abilities { return abilities{automatic: true, container: true} }

func (b engineBackend) check(ctx context.Context, _ *Local, env task.Environment) error {
	if _, err := b.Ping(ctx); err != nil || env.Resources.GPUs == 0 {
		return err
	}
	return b.CheckGPUs()
}

// usableEngines returns the engines that other backends may get images from.
func (l *Local) usableEngines() []*docker.Engine {
	if l.HostSoftware {
		return nil
	}
	return l.engines
}

// checkBuilder says why no engine can build the environment's Dockerfile for another backend, if it has one.
func (l *Local) checkBuilder(ctx context.Context, env task.Environment) error {
	if !buildsImage(env) {
		return nil
	}
	var refusals []refusal
	for _, engine := range l.usableEngines() {
		_, err := engine.Ping(ctx)
		if err == nil {
			return nil
		}
		refusals = append(refusals, refusal{backend: engine.Name(), err: err})
	}
	return withoutEngine(buildNeed(env), refusals)
}

func engineImage(ctx context.Context, engine *docker.Engine, env task.Environment) (docker.Image, error) {
	if buildsImage(env) {
		return engine.Build(ctx, docker.Build{Context: cmp.Or(env.Context, filepath.Dir(env.Recipe)), Dockerfile: env.Recipe})
	}
	return engine.Pull(ctx, cmp.Or(imageFile(env.Image), env.Image, DefaultImage))
}

func (b engineBackend) provide(ctx context.Context, _ *Local, env task.Environment) (Ready, string, error) {
	engine := b.Engine
	ready := Ready{Backend: engine, Spec: sandbox.Spec{Entrypoint: env.Container}}
	if !env.Container && env.Compose == "" { // as in the native sandbox, whatever the image says
		ready.Spec.User = "0"
	}
	var image docker.Image
	if env.Image == "" && composeMakesMain(env) {
		ready.Software = filepath.Base(env.Compose)
	} else {
		var err error
		if image, err = engineImage(ctx, engine, env); err != nil {
			return Ready{}, "", err
		}
		ready.Spec.Image = image.ID
		ready.Software = software(env, image.ID)
	}
	if env.Compose != "" {
		ready.Spec.Compose = sandbox.Compose{
			File:    env.Compose,
			Env:     composeEnv(env, image.ID),
			Timeout: budget.Duration(env.BuildTimeoutSeconds),
		}
	}
	return ready, pathIn(image.Env), nil
}

// composeMakesMain reports whether a Compose file has its own way to get its main service's
// image. That may need the file's variables, so it is left to the sandbox's start.
func composeMakesMain(env task.Environment) bool {
	var compose struct{ Services map[string]map[string]any }
	text, _ := os.ReadFile(env.Compose)
	_ = yaml.Unmarshal(text, &compose) // Compose will say what is wrong with it
	main := compose.Services[sandbox.MainService]
	build := main["build"]
	if long, ok := build.(map[string]any); ok && len(long) == 1 && long["context"] != nil {
		build = long["context"]
	}
	if build != nil {
		return !buildsImage(env) || !slices.Contains([]string{".", "./", "${CONTEXT_DIR}", "$CONTEXT_DIR"}, fmt.Sprint(build))
	}
	image, _ := main["image"].(string)
	return image != "" && !strings.Contains(image, "_IMAGE_NAME")
}

func composeEnv(env task.Environment, image string) []string {
	image = cmp.Or(image, "reprise-main")
	own := []string{
		"CONTEXT_DIR=" + cmp.Or(env.Context, filepath.Dir(env.Compose)), "MAIN_IMAGE_NAME=" + image,
		"PREBUILT_IMAGE_NAME=" + image,
	}
	// To Compose, 0 is no limit.
	own = append(own, fmt.Sprint("CPUS=", env.Resources.CPUs), fmt.Sprint("MEMORY=", env.Resources.MemoryMB, "M"))
	return sandbox.MergeEnv(own, env.ComposeEnv)
}
