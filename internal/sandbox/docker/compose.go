package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/compose"
)

// FindCompose returns the command that runs Compose 2 or later.
var FindCompose = sync.OnceValues(func() ([]string, error) {
	if program := os.Getenv("REPRISE_COMPOSE"); program != "" {
		return []string{program}, nil
	}
	for _, command := range [][]string{{"docker", "compose"}, {"docker-compose"}} {
		version, err := exec.Command(command[0], append(command[1:], "version", "--short")...).Output()
		if err == nil && !bytes.HasPrefix(version, []byte("1.")) {
			return command, nil
		}
	}
	return nil, errors.New("there is no Compose 2 or later; install `docker compose`, or set REPRISE_COMPOSE to its program")
})

// compose runs Compose on the box's project, and returns what it printed.
func (b *box) compose(ctx context.Context, env []string, args ...string) ([]byte, error) {
	command, err := FindCompose()
	if err != nil {
		return nil, err
	}
	project := []string{"--project-name", b.claim.ID, "--project-directory", filepath.Dir(b.spec.Compose.File), "--ansi", "never"}
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], project, args)...)
	stderr := plaintext.NewExcerpt(2000)
	// The task's variables must not steer the program itself.
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(variable, prefix) }
		return slices.ContainsFunc([]string{"LD_", "DYLD_", "DOCKER_", "COMPOSE_"}, hasPrefix)
	})
	cmd.Env = append(env, b.engine.programEnv()...)
	cmd.Stderr = stderr
	cmd.WaitDelay = 10 * time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", b.spec.Compose.File, cmp.Or(context.Cause(ctx), err), stderr)
	}
	return output, nil
}

// composeUp has Compose resolve the task's file, confines the result, and has Compose start that.
func (b *box) composeUp(ctx context.Context, host *container.HostConfig) error {
	if limit := b.spec.Compose.Timeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("its services were not ready within %v", limit))
		defer cancel()
	}
	p, err := b.loadProject(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(p.Services)) {
		if err := b.resolveImage(ctx, name, p.Services[name]); err != nil {
			return fmt.Errorf("the service %s: %w", name, err)
		}
	}
	if b.engine.isPodman() {
		if err := p.shareLoopback(b.claim, b.image.ID, b.engine.idle()); err != nil {
			return err
		}
		starting, started := context.WithCancel(ctx)
		defer started()
		go b.runHealthChecks(starting)
	}
	p.configureMain(host, b.containerEnv())
	confined, err := b.writeJSON("compose.json", p)
	if err != nil {
		return err
	}
	b.claim.composed = true
	step := progress.Start(b.engine.progress, "starting the services of "+b.spec.Compose.File)
	defer step.Stop()
	if _, err := b.compose(ctx, nil, "--file", confined, "up", "--detach", "--wait", "--no-build"); err != nil {
		return err
	}
	return b.findServices(ctx)
}

// loadProject has Compose resolve the task's file over the main service's defaults, and confines the result.
func (b *box) loadProject(ctx context.Context) (*project, error) {
	file := b.spec.Compose.File
	if err := checkReads(b.spec); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	defaults := object{"command": b.engine.idle()}
	if b.spec.Image != "" {
		defaults["image"] = b.spec.Image
	}
	base, err := b.writeJSON("base.json", object{"services": object{sandbox.MainService: defaults}})
	if err != nil {
		return nil, err
	}
	resolved, err := b.compose(ctx, compose.Variables(b.spec), "--file", base, "--file", file, "config", "--format", "json")
	if err != nil {
		return nil, err
	}
	p := &project{}
	if err := json.Unmarshal(resolved, p); err != nil {
		return nil, fmt.Errorf("read what Compose made of %s: %w", file, err)
	}
	if err := p.confine(b.claim.ID, b.spec); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return p, nil
}

// writeJSON writes a document to the claim's folder, and returns its path.
func (b *box) writeJSON(name string, document any) (string, error) {
	text, err := json.Marshal(document)
	if err != nil {
		return "", err
	}
	file := filepath.Join(b.claim.Dir, name)
	return file, os.WriteFile(file, text, 0o600)
}

// resolveImage builds or pulls a service's image, and pins the service to it.
func (b *box) resolveImage(ctx context.Context, name string, service object) error {
	image, err := b.serviceImage(ctx, name, service)
	if err != nil {
		return err
	}
	if name == sandbox.MainService {
		b.image = new(image)
		image.ID = b.root(image.ID)
	}
	delete(service, "build")
	service["image"] = image.ID
	service["pull_policy"] = "never"
	return nil
}

// serviceImage builds or pulls the image that a service names. For the main service, the spec's image comes first.
func (b *box) serviceImage(ctx context.Context, name string, service object) (Image, error) {
	if name == sandbox.MainService && b.spec.Image != "" { // which is the one on record
		return b.engine.Pull(ctx, b.spec.Image)
	}
	build, built := service["build"].(object)
	if !built {
		return b.engine.Pull(ctx, fmt.Sprint(service["image"]))
	}
	text := func(value any) string {
		s, _ := value.(string)
		return strings.ReplaceAll(s, "$$", "$")
	}
	recipe := Build{
		Context:    text(build["context"]),
		Dockerfile: cmp.Or(text(build["dockerfile"]), "Dockerfile"),
		Target:     text(build["target"]),
		Args:       map[string]string{},
	}
	if !filepath.IsAbs(recipe.Dockerfile) {
		recipe.Dockerfile = filepath.Join(recipe.Context, recipe.Dockerfile)
	}
	if inline := text(build["dockerfile_inline"]); inline != "" {
		recipe.Dockerfile = filepath.Join(b.claim.Dir, "Dockerfile."+name)
		if err := os.WriteFile(recipe.Dockerfile, []byte(inline), 0o600); err != nil {
			return Image{}, err
		}
	}
	for arg, value := range child(build, "args") {
		if value != nil {
			recipe.Args[arg] = text(value)
		}
	}
	return b.engine.Build(ctx, recipe)
}

// findServices finds the containers that Compose started, and sets b.main and b.sidecars.
func (b *box) findServices(ctx context.Context) error {
	api := b.engine.api
	list, err := api.ContainerList(ctx, client.ContainerListOptions{Filters: client.Filters{}.Add("label", ownerLabel+"="+b.claim.ID)})
	if err != nil {
		return err
	}
	b.sidecars = map[string]*service{}
	for _, item := range list.Items {
		found, err := api.ContainerInspect(ctx, item.ID, client.ContainerInspectOptions{})
		if err != nil {
			return err
		}
		name := item.Labels["com.docker.compose.service"]
		s := b.newService(name, item.ID, found.Container.Config.User, found.Container.Config.WorkingDir)
		if name == sandbox.MainService {
			b.main = s
		} else if name != loopbackService {
			b.sidecars[name] = s
		}
	}
	if b.main == nil {
		return errors.New("the service main is not running")
	}
	return nil
}
