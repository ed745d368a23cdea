package environment

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/oci"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// DefaultImage stands in for the host's system folders when a container engine runs a task that names no image.
const DefaultImage = "python:3.12-slim-bookworm"

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func pathIn(env []string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			return value
		}
	}
	return defaultPath
}

// imageFile returns the absolute path of an image that is given as a file or folder, else "".
func imageFile(image string) string {
	if strings.HasPrefix(image, "/") || strings.HasPrefix(image, ".") || isSIF(image) ||
		slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz"}, func(end string) bool { return strings.HasSuffix(image, end) }) {
		file, _ := filepath.Abs(image) // fails only where no file could be opened
		return file
	}
	return ""
}

// software names an image for the record. No path of this machine belongs there.
func software(env task.Environment, id string) string {
	name := cmp.Or(env.Image, DefaultImage)
	if buildsImage(env) {
		name = filepath.Base(env.Recipe)
	} else if imageFile(name) != "" {
		name = filepath.Base(name)
	}
	return name + " (" + id + ")"
}

func engineImage(ctx context.Context, engine *docker.Engine, env task.Environment) (docker.Image, error) {
	if buildsImage(env) {
		return engine.Build(ctx, docker.Build{Context: cmp.Or(env.Context, filepath.Dir(env.Recipe)), Dockerfile: env.Recipe})
	}
	return engine.Pull(ctx, cmp.Or(imageFile(env.Image), env.Image, DefaultImage))
}

// container readies a task's image in an engine, and also returns the image's PATH.
func (l *Local) container(ctx context.Context, engine *docker.Engine, env task.Environment) (Ready, string, error) {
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
		ready.Spec.Image, ready.Software = image.ID, software(env, image.ID)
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

// unpacked readies a task's image as a folder, and also returns the image's PATH.
func (l *Local) unpacked(ctx context.Context, backend sandbox.Backend, env task.Environment) (Ready, string, error) {
	about := cmp.Or(env.Image, env.Recipe)
	image, err := l.unpack(ctx, env, about)
	if err != nil {
		return Ready{}, "", fmt.Errorf("the image %s: %w", about, err)
	}
	spec := sandbox.Spec{Image: image.Root, Env: image.Env, Workdir: image.Workdir}
	return Ready{Backend: backend, Spec: spec, Software: software(env, image.ID)}, pathIn(image.Env), nil
}

// unpack takes an image from a file, else from an engine that has it or must build it, else from its registry.
func (l *Local) unpack(ctx context.Context, env task.Environment, about string) (oci.Image, error) {
	if file := imageFile(env.Image); file != "" {
		return oci.FromFile(ctx, file, l.progress())
	}
	for _, engine := range l.Engines {
		if _, err := engine.Ping(ctx); err != nil {
			continue
		}
		var held docker.Image
		var err error
		if buildsImage(env) {
			if held, err = engineImage(ctx, engine, env); err != nil {
				return oci.Image{}, err
			}
		} else if held, err = engine.Find(ctx, env.Image); err != nil {
			continue
		}
		return oci.FromEngine(ctx, held.ID, about, l.progress(), func() (io.ReadCloser, error) { return engine.Save(ctx, held) })
	}
	return oci.FromRegistry(ctx, env.Image, l.progress())
}
