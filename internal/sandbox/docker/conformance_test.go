//go:build integration || full

package docker

import (
	"context"
	"io"
	"testing"

	"github.com/moby/moby/client"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
)

// onBase is an engine whose sandboxes default to the base image, and that tests can break.
type onBase struct{ *Engine }

func (e onBase) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	if spec.Image == "" {
		spec.Image = dockertest.Base
	}
	return e.Engine.Start(ctx, spec)
}

func (e onBase) Kill(s sandbox.Sandbox) error {
	_, err := e.api.ContainerKill(context.Background(), s.(*box).main.id, client.ContainerKillOptions{Signal: "KILL"})
	return err
}

func (e onBase) Freeze(s sandbox.Sandbox) error {
	_, err := e.api.ContainerPause(context.Background(), s.(*box).main.id, client.ContainerPauseOptions{})
	return err
}

func (e onBase) Orphan(s sandbox.Sandbox) error {
	s.(*box).link.Cut()
	_ = s.(*box).claim.Release(io.EOF)
	return nil
}

func (e onBase) Successor() sandbox.Backend { return onBase{New(e.name, e.host, io.Discard)} }

func (e onBase) Holdings() (existing, running []string, err error) {
	if _, err := e.Ping(context.Background()); err != nil {
		return nil, nil, err
	}
	list, err := e.api.ContainerList(context.Background(), client.ContainerListOptions{All: true})
	for _, item := range list.Items {
		existing = append(existing, item.ID)
		if item.State == "running" {
			running = append(running, item.ID)
		}
	}
	return existing, running, err
}

func startEngine(tb testing.TB, name string) (onBase, dockertest.Engine) {
	tb.Setenv("REPRISE_CACHE", tb.TempDir())
	daemon := dockertest.Start(tb, name)
	return onBase{New(name, daemon.Host, io.Discard)}, daemon
}

func TestIntegrationDocker(t *testing.T) { testEngine(t, Docker) }

func TestIntegrationPodman(t *testing.T) { testEngine(t, Podman) }

func testEngine(t *testing.T, name string) {
	engine, daemon := startEngine(t, name)
	t.Run("Conformance", func(t *testing.T) { sandboxtest.Run(t, engine) })
	t.Run("Builds", engine.builds)
	t.Run("UsersAndEntrypoint", engine.usersAndEntrypoint)
	t.Run("OutlivesKillAll", engine.outlivesKillAll)
	t.Run("HandsFilesBack", engine.handsFilesBack)
	t.Run("SweepsOnlyTheDead", engine.sweepsOnlyTheDead)
	t.Run("EndsByItsDeadline", engine.endsByItsDeadline)
	t.Run("ComposesMainAlone", engine.composesMainAlone)
	t.Run("Composes", engine.composes)
	if n := daemon.Containers(t); n > 0 {
		t.Errorf("%d containers are left", n)
	}
}

func BenchmarkDocker(b *testing.B) {
	engine, _ := startEngine(b, Docker)
	sandboxtest.Benchmark(b, engine)
}
