// Package dockertest gives tests a real container engine of their own, with no
// way to any network. It needs root, and what .ci/parts/containers.sh installs.
package dockertest

import (
	_ "embed"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/moby/client"

	"github.com/reprise-eval/reprise/internal/sandbox/testhost"
)

// Base is the image that every engine starts with: Debian's essential packages and python3.
const Base = "localhost/base:1"

//go:embed engine.sh
var script []byte

// An Engine is a running daemon.
type Engine struct {
	// Host is the value of DOCKER_HOST, or for Podman of CONTAINER_HOST, that leads to it.
	Host   string
	Client *client.Client
}

// Start starts "docker" or "podman", and removes every trace of it when the test, or the process, ends.
func Start(tb testing.TB, name string) Engine {
	tb.Helper()
	return StartFrom(tb, name, "")
}

// StartFrom is Start with the engine's programs taken from a folder, for another version than the machine's.
func StartFrom(tb testing.TB, name, programs string) Engine {
	tb.Helper()
	base, err := os.Open(os.Getenv("REPRISE_TEST_BASE"))
	if err != nil {
		tb.Fatalf("REPRISE_TEST_BASE must name the base image's archive; see .ci/parts/containers.sh: %v", err)
	}
	defer func() { _ = base.Close() }()
	host := testhost.Start(tb, script, name, programs)
	e := Engine{Host: "unix://" + filepath.Join(host.Dir, "engine.sock")}
	e.Client, err = client.New(client.WithHost(e.Host))
	if err != nil {
		tb.Fatal(err)
	}
	host.Await(tb, func() bool {
		_, err := e.Client.Ping(tb.Context(), client.PingOptions{})
		return err == nil
	})
	e.Import(tb, Base, base)
	return e
}

// Import makes an image of a root file system's archive.
func (e Engine) Import(tb testing.TB, name string, root io.Reader) {
	tb.Helper()
	source := client.ImageImportSource{Source: root, SourceName: "-"}
	reply, err := e.Client.ImageImport(tb.Context(), source, name, client.ImageImportOptions{})
	if err != nil {
		tb.Fatal(err)
	}
	said, _ := io.ReadAll(reply)
	_ = reply.Close()
	if _, err := e.Client.ImageInspect(tb.Context(), name); err != nil {
		tb.Fatalf("%v: %s", err, said)
	}
}

// Containers counts the engine's containers, running or not.
func (e Engine) Containers(tb testing.TB) int {
	tb.Helper()
	list, err := e.Client.ContainerList(tb.Context(), client.ContainerListOptions{All: true})
	if err != nil {
		tb.Fatal(err)
	}
	return len(list.Items)
}
