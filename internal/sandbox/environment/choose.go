package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/sandbox"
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

// choose returns the backend that runs an environment.
func (l *Local) choose(ctx context.Context, env task.Environment) (backend, error) {
	if l.Choice == "" || l.Choice == Auto {
		return l.chooseAutomatically(ctx, env)
	}
	i := slices.IndexFunc(l.backends, func(b backend) bool { return b.name() == l.Choice })
	if i < 0 {
		return nil, fmt.Errorf("there is no sandbox named %s", l.Choice)
	}
	b := l.backends[i]
	if isSIF(env.Image) && !b.abilities().sif {
		return nil, fmt.Errorf("only --sandbox apptainer runs %s", filepath.Base(env.Image))
	}
	if need := engineNeed(env); need != "" && !b.abilities().container {
		return nil, fmt.Errorf("%s, which the %s sandbox cannot give; use --sandbox docker or podman", need, l.Choice)
	}
	return b, l.checkBackend(ctx, b, env)
}

// chooseAutomatically returns the first backend that has what the environment needs, and works on this machine.
func (l *Local) chooseAutomatically(ctx context.Context, env task.Environment) (backend, error) {
	need := engineNeed(env)
	if need == "" && buildsImage(env) {
		need = buildNeed(env)
	}
	var refusals []refusal
	for _, b := range l.backends {
		can := b.abilities()
		if !can.automatic || need != "" && !can.container || need == "" && isSIF(env.Image) && !can.sif {
			continue
		}
		if err := l.checkBackend(ctx, b, env); err != nil {
			refusals = append(refusals, refusal{backend: b.name(), err: err})
			continue
		}
		switch {
		case need != "":
			l.say("Using %s for a task where %s.", b.name(), need)
		case len(refusals) > 0:
			l.say("Using %s, because the %s sandbox does not work here: %v", b.name(), refusals[0].backend, refusals[0].err)
		case env.Image != "" && can.hostSoftware:
			l.say("Using the %s sandbox for the image %s, which needs no container engine.", b.name(), env.Image)
		}
		return b, nil
	}
	if need != "" {
		return nil, withoutEngine(need, refusals)
	}
	return nil, withoutBackend(refusals)
}

func (l *Local) checkBackend(ctx context.Context, b backend, env task.Environment) error {
	if l.HostSoftware && !b.abilities().hostSoftware {
		return errHostSoftware
	}
	return b.check(ctx, l, env)
}

// A refusal is why a backend cannot be used.
type refusal struct {
	backend string
	err     error
}

// withoutEngine explains that no container engine can meet a task's need.
func withoutEngine(need string, refusals []refusal) error {
	var reasons []string
	for _, r := range refusals {
		reasons = append(reasons, r.err.Error())
	}
	return fmt.Errorf("%s, which takes a container engine "+
		"(or pass --image host to try this machine's own software, as a recorded downgrade): %s",
		need, cmp.Or(strings.Join(slices.Compact(reasons), ". And "), errHostSoftware.Error()))
}

// withoutBackend explains why each backend in turn cannot be used.
func withoutBackend(refusals []refusal) error {
	err := refusals[0].err
	for _, r := range refusals[1:] {
		if slices.Contains(EngineNames, r.backend) {
			err = fmt.Errorf("%w\nNor is there a container engine (%s): %w", err, r.backend, r.err)
		} else {
			err = fmt.Errorf("%w\nNor does %s work: %w", err, r.backend, r.err)
		}
	}
	return err
}
