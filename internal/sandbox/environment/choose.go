package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/apptainer"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/kube"
	"github.com/reprise-eval/reprise/internal/task"
)

var errHostSoftware = errors.New("a container cannot show this machine's own software; drop --image host")

func buildsImage(env task.Environment) bool {
	return env.Image == "" && env.Recipe != "" && recipes[filepath.Base(env.Recipe)] == nil
}

func buildNeed(env task.Environment) string {
	return "it needs environment/" + filepath.Base(env.Recipe) + " built"
}

// engineNeed says what a task needs that only a container engine gives, if anything.
func engineNeed(env task.Environment) string {
	switch {
	case env.Compose != "":
		return "it has a Compose file"
	case !sandbox.IsRoot(env.User):
		return "it runs as the user " + env.User
	case env.Container:
		return "it needs a container's entry point and users"
	}
	return ""
}

// choose returns the backend that runs a task.
func (l *Local) choose(ctx context.Context, env task.Environment) (sandbox.Backend, error) {
	choice, why := cmp.Or(l.Choice, Auto), engineNeed(env)
	switch {
	case choice == Auto:
		return l.chooseFreely(ctx, env)
	case isSIF(env.Image) && choice != apptainer.Name:
		return nil, fmt.Errorf("only --sandbox apptainer runs %s", filepath.Base(env.Image))
	case choice == docker.Docker || choice == docker.Podman:
		return l.engine(ctx)
	case why != "":
		return nil, fmt.Errorf("%s, which the %s sandbox cannot give; use --sandbox docker or podman", why, choice)
	case choice == kube.Name:
		return l.cluster(ctx, env)
	case buildsImage(env):
		if _, err := l.engine(ctx); err != nil {
			return nil, withoutEngine(buildNeed(env), err)
		}
	}
	if choice == apptainer.Name {
		return l.apptainer(ctx)
	}
	return l.Native, l.nativeWorks()
}

func (l *Local) chooseFreely(ctx context.Context, env task.Environment) (sandbox.Backend, error) {
	why := engineNeed(env)
	if why == "" && buildsImage(env) {
		why = buildNeed(env)
	}
	switch {
	case why != "":
		engine, err := l.engine(ctx)
		if err != nil {
			return nil, withoutEngine(why, err)
		}
		l.say("Using %s for a task where %s.", engine.Name(), why)
		return engine, nil
	case isSIF(env.Image):
		return l.apptainer(ctx)
	case l.nativeWorks() == nil:
		if env.Image != "" {
			l.say("Using the native sandbox for the image %s, which needs no container engine.", env.Image)
		}
		return l.Native, nil
	}
	var backend sandbox.Backend
	backend, noEngine := l.engine(ctx)
	if noEngine != nil {
		var err error
		if backend, err = l.apptainer(ctx); err != nil {
			return nil, fmt.Errorf("%w\nNor is there a container engine: %w\nNor does Apptainer work: %w", l.nativeWorks(), noEngine, err)
		}
	}
	l.say("Using %s, because the native sandbox does not work here: %v", backend.Name(), l.nativeWorks())
	return backend, nil
}

func (l *Local) nativeWorks() error {
	if l.NativeWorks == nil {
		return nil
	}
	return l.NativeWorks()
}

func withoutEngine(why string, err error) error {
	return fmt.Errorf(
		"%s, which takes a container engine (or pass --image host to try this machine's own software, as a recorded downgrade): %w",
		why, err)
}

// engine returns the first engine that answers.
func (l *Local) engine(ctx context.Context) (*docker.Engine, error) {
	var reasons []string
	for _, engine := range l.Engines {
		_, err := engine.Ping(ctx)
		if err == nil {
			return engine, nil
		}
		reasons = append(reasons, err.Error())
	}
	if len(reasons) == 0 {
		return nil, errHostSoftware
	}
	return nil, errors.New(strings.Join(reasons, ". And "))
}

func (l *Local) apptainer(ctx context.Context) (sandbox.Backend, error) {
	if l.Apptainer == nil {
		return nil, errHostSoftware
	}
	_, err := once(ctx, l, apptainer.Name, func() (string, error) { return l.Apptainer.Ping(ctx) })
	return l.Apptainer, err
}

func (l *Local) cluster(ctx context.Context, env task.Environment) (sandbox.Backend, error) {
	switch {
	case l.Cluster == nil:
		return nil, errHostSoftware
	case buildsImage(env):
		return nil, fmt.Errorf("%s, which a cluster cannot do; push the image to a registry, and name it in docker_image or --image",
			buildNeed(env))
	case imageFile(env.Image) != "":
		return nil, fmt.Errorf("a cluster cannot run the file %s; push the image to a registry, and name it in docker_image or --image",
			env.Image)
	}
	_, err := once(ctx, l, kube.Name, func() (string, error) { return l.Cluster.Ping(ctx) })
	return l.Cluster, err
}
