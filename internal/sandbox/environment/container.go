package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/compose"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/oci"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// unbuiltImage stands for the main service's image until that is known.
const unbuiltImage = "reprise-main"

func isContainer(env task.Environment) bool { return env.Container || env.Compose != "" }

// composeOf returns an environment's Compose file, if it has one, with the variables that are the same in every trial.
func composeOf(env task.Environment, image string) sandbox.Compose {
	if env.Compose == "" {
		return sandbox.Compose{}
	}
	image = cmp.Or(image, unbuiltImage)
	own := []string{"CONTEXT_DIR=" + filepath.Dir(env.Compose), "MAIN_IMAGE_NAME=" + image, "PREBUILT_IMAGE_NAME=" + image}
	// To Compose, 0 is no limit.
	own = append(own, fmt.Sprint("CPUS=", env.Resources.CPUs), fmt.Sprint("MEMORY=", env.Resources.MemoryMB, "M"))
	return sandbox.Compose{File: env.Compose, Env: sandbox.MergeEnv(own, env.ComposeEnv), Timeout: budget.Duration(env.BuildTimeoutSeconds)}
}

// withMainImage returns an environment whose Image or Recipe is that of its Compose file's main service, if the file gives one.
// It has neither if only Compose can build that image.
func withMainImage(env task.Environment) (task.Environment, error) {
	image, err := compose.MainImage(composeOf(env, ""))
	switch {
	case errors.Is(err, compose.ErrOnlyCompose) && !env.ImageOnly:
		env.Recipe = ""
	case err != nil:
		return env, fmt.Errorf("%s: %w", filepath.Base(env.Compose), err)
	case image.Dockerfile != "":
		env.Recipe = image.Dockerfile
		env.Context = image.Context
		env.BuildArgs = image.Args
		env.BuildTarget = image.Target
	case imageFile(image.Name) != "":
		return env, fmt.Errorf("%s: the image %s must be a name, and not a file", filepath.Base(env.Compose), image.Name)
	case image.Name != "" && image.Name != unbuiltImage:
		env.Image = image.Name
	}
	return env, nil
}

// onlyComposeBuilds reports whether the main service's image is left to the sandbox's start.
func onlyComposeBuilds(env task.Environment) bool {
	if env.Compose == "" || env.Image != "" {
		return false
	}
	_, err := compose.MainImage(composeOf(env, ""))
	return errors.Is(err, compose.ErrOnlyCompose)
}

// checkWithoutEngine says why a backend that is no container engine cannot stand in for one.
func checkWithoutEngine(env task.Environment) error {
	switch {
	case !isContainer(env):
		return nil
	case onlyComposeBuilds(env):
		return compose.ErrOnlyCompose
	case env.Image == "" && !buildsImage(env):
		return errors.New("without a container engine that takes an image; give it environment/Dockerfile, or pass --image IMAGE")
	case isSIF(env.Image):
		return errors.New("a SIF file does not say what its entry point and user are; use an archive of `docker save`")
	case env.Compose == "":
		return nil
	}
	file := composeOf(env, "")
	// Each trial has log folders of its own.
	logs := map[string]string{"AGENT_LOGS": task.AgentLogsDir, "VERIFIER_LOGS": task.VerifierLogsDir, "ARTIFACTS": task.ArtifactsDir}
	for name, inside := range logs {
		file.Env = append(file.Env, "HOST_"+name+"_PATH="+filepath.Dir(env.Compose), "ENV_"+name+"_PATH="+inside)
	}
	capabilities, err := compose.Check(sandbox.Spec{Compose: file})
	if err := cmp.Or(err, native.CheckCapabilities(capabilities)); err != nil {
		return fmt.Errorf("%s cannot be run without Compose: %w", filepath.Base(env.Compose), err)
	}
	return nil
}

// asContainer makes an image that is ready on a backend that is no container engine start as a container would.
func asContainer(ctx context.Context, b backend, env task.Environment, ready Ready) (Ready, error) {
	defaults, err := describe(ctx, b, ready.Spec.Image)
	if err != nil {
		return Ready{}, fmt.Errorf("read the entry point of %s: %w", imageName(env), err)
	}
	ready.Backend = compose.Backend{Backend: ready.Backend, Describe: func(string) (compose.Defaults, error) { return defaults, nil }}
	// The image's own settings come after the service's, so they are left to that backend.
	ready.Spec.Env = slices.DeleteFunc(slices.Clone(ready.Spec.Env), func(v string) bool { return slices.Contains(defaults.Env, v) })
	ready.Spec.Workdir = ""
	ready.Spec.User = ""
	ready.Spec.Entrypoint = true
	ready.Spec.Compose = composeOf(env, "")
	return ready, nil
}

// A describer is a backend whose images are not unpacked into folders.
type describer interface {
	describe(ctx context.Context, image string) (compose.Defaults, error)
}

// describe returns what one of a backend's images sets for its containers.
func describe(ctx context.Context, b backend, image string) (compose.Defaults, error) {
	if d, ok := b.(describer); ok {
		return d.describe(ctx, image)
	}
	return describeUnpacked(image)
}

func describeUnpacked(root string) (compose.Defaults, error) {
	image, err := oci.At(root)
	return compose.Defaults{Env: image.Env, Workdir: image.Workdir, User: image.User, Entrypoint: image.Entrypoint}, err
}
