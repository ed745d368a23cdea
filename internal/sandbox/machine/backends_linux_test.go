//go:build integration

package machine

import (
	"io"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/docker"
	"github.com/reprise-eval/reprise/internal/sandbox/docker/dockertest"
)

func TestIntegrationNetworkInContainers(t *testing.T) {
	for _, name := range []string{docker.Docker, docker.Podman} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("REPRISE_CACHE", t.TempDir())
			engine := docker.New(name, dockertest.Start(t, name).Host, io.Discard)
			testService(t, engine, dockertest.Base)
			testWithoutProxy(t, engine, dockertest.Base)
		})
	}
}
