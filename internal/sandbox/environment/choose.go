package environment

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/task"
)

var errHostSoftware = errors.New("a container cannot show this machine's own software; drop --image host")

func buildsImage(env task.Environment) bool {
	return env.Image == "" && env.Recipe != "" && recipes[filepath.Base(env.Recipe)] == nil
}

func buildNeed(env task.Environment) string {
	if hasPreset(env) {
		return "it needs the environment " + env.Preset.Name + " built"
	}
	return "it needs environment/" + filepath.Base(env.Recipe) + " built"
}

// containerNeed says what a task needs of a container, if anything.
func containerNeed(env task.Environment) string {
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
	return b, l.checkBackend(ctx, b, env)
}

// chooseAutomatically returns the first backend that has what the environment needs, and works on this machine.
// A task that was written for a container goes to a container engine if there is one.
func (l *Local) chooseAutomatically(ctx context.Context, env task.Environment) (backend, error) {
	need := containerNeed(env)
	if need == "" && buildsImage(env) {
		need = buildNeed(env)
	}
	var refusals []refusal
	for _, b := range l.candidates(env, need != "") {
		can := b.abilities()
		if err := l.checkBackend(ctx, b, env); err != nil {
			refusals = append(refusals, refusal{backend: b.name(), err: err})
			continue
		}
		switch {
		case need != "" && !can.engine:
			l.say("Using the %s sandbox for a task where %s, since no container engine can run it here.", b.name(), need)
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

// candidates lists the backends that Auto tries, in order.
func (l *Local) candidates(env task.Environment, enginesFirst bool) []backend {
	var first, rest []backend
	for _, b := range l.backends {
		switch can := b.abilities(); {
		case !can.automatic, isSIF(env.Image) && !can.sif:
		case enginesFirst && can.engine:
			first = append(first, b)
		default:
			rest = append(rest, b)
		}
	}
	return append(first, rest...)
}

func (l *Local) checkBackend(ctx context.Context, b backend, env task.Environment) error {
	if l.HostSoftware && !b.abilities().hostSoftware {
		return errHostSoftware
	}
	if !b.abilities().engine {
		if err := checkWithoutEngine(env); err != nil {
			return fmt.Errorf("%s, and %w", containerNeed(env), err)
		}
	} else if env.Compose != "" {
		if _, err := docker.FindCompose(); err != nil {
			return fmt.Errorf("it has a Compose file, and %w", err)
		}
	}
	return b.check(ctx, l, env)
}

// A refusal is why a backend cannot be used.
type refusal struct {
	backend string
	err     error
}

// reasons joins the refusals' different reasons.
func reasons(refusals []refusal) string {
	var texts []string
	for _, r := range refusals {
		if !slices.Contains(texts, r.err.Error()) {
			texts = append(texts, r.err.Error())
		}
	}
	return strings.Join(texts, ". And ")
}

// withoutEngine explains that neither a container engine nor a backend that stands in for one can meet a task's need.
func withoutEngine(need string, refusals []refusal) error {
	for _, r := range refusals {
		if errors.Is(r.err, errNoBuilder) { // which says why no engine answers, too
			return r.err
		}
	}
	return fmt.Errorf("%s, which no sandbox here can give "+
		"(pass --image host to try this machine's own software, as a recorded downgrade): %s", need, reasons(refusals))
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
