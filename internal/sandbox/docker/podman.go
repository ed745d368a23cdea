package docker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// plainForPodman returns a mount's source under a name that Podman will not split into options.
func plainForPodman(m sandbox.Mount, scratch string) (string, error) {
	const special = ",\"\n"
	if strings.ContainsAny(m.Target, special) {
		return "", fmt.Errorf("podman cannot mount at %q, which holds a comma, a quote or a newline; rename it", m.Target)
	}
	if !strings.ContainsAny(m.Source, special) {
		return m.Source, nil
	}
	dir, err := os.MkdirTemp(scratch, "link")
	if err != nil {
		return "", err
	}
	return dir + "/source", os.Symlink(m.Source, dir+"/source")
}

// CheckGPUs says why the engine cannot pass GPUs into a container. Ping must have succeeded.
func (e *Engine) CheckGPUs() error {
	if !e.isPodman() {
		return nil
	}
	_, err := podmanGPUs(e.version.Version, nil)
	return err
}

// podmanGPUs asks for GPUs by their names in the Container Device Interface (CDI).
// Before 5.4, Podman drops such a request in silence, and takes the same name among the devices for a file's path.
func podmanGPUs(version string, ids []string) (container.DeviceRequest, error) {
	request := container.DeviceRequest{Driver: "cdi", Capabilities: [][]string{{"gpu"}}}
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // a version that cannot be read counts as old
	if major < 5 || major == 5 && minor < 4 {
		return request, fmt.Errorf("podman %s cannot be asked for a GPU through its service; update it to 5.4, or use --sandbox native",
			version)
	}
	for _, id := range ids {
		request.DeviceIDs = append(request.DeviceIDs, "nvidia.com/gpu="+id)
	}
	return request, nil
}

// loopbackService holds the network namespace that a project's services share on Podman.
const loopbackService = "reprise-loopback"

// shareLoopback replaces a project's networks by one loopback, to which every service's name leads.
// Podman gives the host an address on an internal network, and may resolve no names there.
func (p *project) shareLoopback(c *claim, image string, idle []string) error {
	hosts := "127.0.0.1 localhost\n::1 localhost\n"
	hostsFile := filepath.Join(c.Dir, "hosts")
	shared := false
	for name, service := range p.Services {
		if service["networks"] == nil {
			continue
		}
		shared = true
		hosts += "127.0.0.1 " + name + "\n"
		for network := range child(service, "networks") {
			for _, alias := range items(child(child(service, "networks"), network)["aliases"]) {
				hosts += fmt.Sprintln("127.0.0.1", alias)
			}
		}
		for _, key := range []string{"networks", "dns", "extra_hosts", "hostname", "expose", "links"} {
			delete(service, key)
		}
		service["network_mode"] = "service:" + loopbackService
		service["volumes"] = append(items(service["volumes"]), object{
			"type":      "bind",
			"source":    hostsFile,
			"target":    "/etc/hosts",
			"read_only": true,
		})
	}
	p.Networks = nil
	if shared {
		p.Services[loopbackService] = object{
			"image": image, "pull_policy": "never", "entrypoint": idle, "healthcheck": object{"disable": true},
			"network_mode": "none", "labels": object{ownerLabel: c.ID},
		}
	}
	return os.WriteFile(hostsFile, []byte(hosts), 0o644)
}

// runHealthChecks runs the services' overdue health checks until ctx ends. Podman runs them only through systemd, which may be absent.
func (b *box) runHealthChecks(ctx context.Context) {
	api := b.engine.api
	dial := api.Dialer()
	libpod := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
		list, _ := api.ContainerList(ctx, client.ContainerListOptions{Filters: client.Filters{}.Add("label", ownerLabel+"="+b.claim.ID)})
		for _, item := range list.Items {
			found, err := api.ContainerInspect(ctx, item.ID, client.ContainerInspectOptions{})
			if err != nil || !healthCheckOverdue(found.Container) {
				continue
			}
			url := "http://podman/v4.0.0/libpod/containers/" + item.ID + "/healthcheck"
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			if reply, err := libpod.Do(request); err == nil { // Compose sees the result
				_ = reply.Body.Close()
			}
		}
	}
}

// healthCheckOverdue reports whether a container is not yet healthy, and its check has not run within its interval.
func healthCheckOverdue(c container.InspectResponse) bool {
	if c.Config.Healthcheck == nil || c.State.Health == nil || c.State.Health.Status == "healthy" {
		return false
	}
	last, _ := time.Parse(time.RFC3339Nano, c.State.StartedAt)
	if log := c.State.Health.Log; len(log) > 0 {
		last = log[len(log)-1].End
	}
	return time.Since(last) > cmp.Or(c.Config.Healthcheck.Interval, 30*time.Second)+time.Second
}
