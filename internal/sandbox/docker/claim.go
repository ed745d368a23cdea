package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/reprise-eval/reprise/internal/sandbox/binds"
	"github.com/reprise-eval/reprise/internal/sandbox/owner"
)

// ownerLabel marks all that a sandbox makes in the engine with its claim's id.
const ownerLabel = "reprise.sandbox"

// A claim is held for as long as a sandbox, or one restarted from it, lives.
type claim struct {
	*owner.Claim
	// layers are the images made by restarts, oldest first.
	layers []string
	// composed says that there may be several containers, and networks and volumes.
	composed bool
}

func (e *Engine) newClaim() (*claim, error) {
	e.sweep.Do(e.sweepClaims)
	taken, err := owner.Take(e.host)
	return &claim{Claim: taken}, err
}

// sweepClaims removes what killed processes left. What it cannot, the next one tries again.
func (e *Engine) sweepClaims() {
	for _, orphan := range owner.Orphans(e.host) {
		layers, _ := os.ReadFile(filepath.Join(orphan.Dir, "layers"))
		_ = e.release(&claim{Claim: orphan, layers: strings.Fields(string(layers)), composed: true})
	}
}

// addLayer records an image that a restart made, so that a sweep can remove it too.
func (c *claim) addLayer(id string) error {
	c.layers = append(c.layers, id)
	return os.WriteFile(filepath.Join(c.Dir, "layers"), []byte(strings.Join(c.layers, "\n")), 0o600)
}

// writeToMount makes a new file of the claim's, with the mode whatever the umask, and returns the path by which the engine finds it.
func (c *claim) writeToMount(name string, content []byte, mode os.FileMode) (string, error) {
	dir, err := binds.RealPath(c.Dir)
	if err != nil {
		return "", err
	}
	file := filepath.Join(dir, name)
	return file, errors.Join(os.RemoveAll(file), os.WriteFile(file, content, mode), os.Chmod(file, mode))
}

// release removes all that belongs to a claim, and then the claim.
func (e *Engine) release(c *claim) error {
	ctx, cancel := e.callContext()
	defer cancel()
	failure := e.removeContainer(c.ID)
	if c.composed {
		failure = errors.Join(failure, e.removeProject(ctx, c.ID))
	}
	for _, layer := range slices.Backward(c.layers) {
		_, err := e.api.ImageRemove(ctx, layer, client.ImageRemoveOptions{})
		failure = errors.Join(failure, unlessNotFound(err))
	}
	if failure != nil {
		failure = fmt.Errorf("remove the containers of %s: %w", c.ID, failure)
	}
	return c.Release(failure)
}

// removeProject removes the containers, networks and volumes that are labelled with a claim's id. It goes on after an error.
func (e *Engine) removeProject(ctx context.Context, id string) error {
	var failures []error
	note := func(err error) { failures = append(failures, unlessNotFound(err)) }
	owned := client.Filters{}.Add("label", ownerLabel+"="+id)

	containers, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: owned})
	note(err)
	firstTries := make([]error, len(containers.Items))
	var removals sync.WaitGroup
	for i, item := range containers.Items {
		removals.Go(func() { firstTries[i] = e.removeContainer(item.ID) })
	}
	removals.Wait()
	for i, item := range containers.Items {
		if firstTries[i] != nil { // Podman keeps a container while another shares its network
			note(e.removeContainer(item.ID))
		}
	}

	networks, err := e.api.NetworkList(ctx, client.NetworkListOptions{Filters: owned})
	note(err)
	for _, item := range networks.Items {
		_, err := e.api.NetworkRemove(ctx, item.Name, client.NetworkRemoveOptions{})
		note(err)
	}

	volumes, err := e.api.VolumeList(ctx, client.VolumeListOptions{Filters: owned})
	note(err)
	for _, item := range volumes.Items {
		_, err := e.api.VolumeRemove(ctx, item.Name, client.VolumeRemoveOptions{})
		note(err)
	}
	return errors.Join(failures...)
}

func (e *Engine) removeContainer(name string) error {
	ctx, cancel := e.callContext()
	defer cancel()
	if e.isPodman() { // whose forced removal first waits for a polite stop
		_, _ = e.api.ContainerKill(ctx, name, client.ContainerKillOptions{Signal: "KILL"})
	}
	_, err := e.api.ContainerRemove(ctx, name, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	return unlessNotFound(err)
}

// unlessNotFound drops the error of removing something that does not exist.
func unlessNotFound(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
