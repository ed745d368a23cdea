package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/binds"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
	"github.com/reprise-eval/reprise/internal/sandbox/relay"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// relayPath is where a container finds the relay, which belongs to the user who runs reprise.
const relayPath = "/dev/.reprise-relay"

// tetherScript is the first process where the image's own is not wanted. It reaps
// orphans, and ends when its input does, which is when reprise does.
const tetherScript = `trap '' HUP INT QUIT TERM USR1 USR2 ALRM PIPE; while read -r _; do :; done`

// idle returns the command that keeps a container running when the image's own entry point is used, and tetherScript cannot be.
func (e *Engine) idle() []string {
	return []string{"sh", "-c", fmt.Sprintf("sleep %.0f", e.lifetime.Seconds())}
}

// Start implements sandbox.Backend.
func (e *Engine) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	_, err := e.Ping(ctx)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	c, err := e.newClaim()
	if err != nil {
		return nil, err
	}
	return e.startIn(ctx, &box{engine: e, claim: c}, spec)
}

// startIn starts a box, whose claim it releases if that fails.
func (e *Engine) startIn(ctx context.Context, b *box, spec sandbox.Spec) (sandbox.Sandbox, error) {
	b.link = guest.NewLink(e.patience)
	if err := cmp.Or(b.start(ctx, spec), ctx.Err()); err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), fmt.Errorf("start a %s container: %w", e.name, err)), b.Close())
	}
	return b, nil
}

func (b *box) start(ctx context.Context, spec sandbox.Spec) (err error) {
	if b.spec, err = spec.Normalize(); err != nil {
		return err
	}
	host, err := b.hostConfig(ctx)
	if err != nil {
		return err
	}
	if b.spec.Compose.File != "" {
		err = b.composeUp(ctx, host)
	} else {
		err = b.create(ctx, host)
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	b.main.user = cmp.Or(b.spec.User, b.main.user)
	b.main.dir = cmp.Or(b.spec.Workdir, b.main.dir, "/")
	return b.main.Enter(b.main.dir)
}

// create starts a container that has no sidecars.
func (b *box) create(ctx context.Context, host *container.HostConfig) error {
	e := b.engine
	if b.image == nil {
		if b.spec.Image == "" {
			return errors.New("a container needs an image, and the task names none; pass --image")
		}
		image, err := e.Pull(ctx, b.spec.Image)
		if err != nil {
			return err
		}
		b.image = &image
	}
	config := &container.Config{
		Image: b.root(b.image.ID), Hostname: "sandbox", Labels: map[string]string{ownerLabel: b.claim.ID},
		Env: b.containerEnv(), Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Entrypoint: slices.Concat(b.image.Entrypoint, e.idle()[:1]), Cmd: e.idle()[1:], User: cmp.Or(b.image.User, "0"),
	}
	host.NetworkMode = "none"
	host.ExtraHosts = []string{"sandbox:127.0.0.1"}
	host.LogConfig.Type = "none"
	if !b.spec.Entrypoint {
		config.Entrypoint = []string{"bash"}
		config.Cmd = []string{"-pc", tetherScript}
		config.User = "0"
		config.OpenStdin = true
		config.StdinOnce = true
		config.AttachStdin = true
	}
	if !b.spec.Entrypoint && !e.isPodman() {
		if err := b.skipNetworking(config, host); err != nil {
			return err
		}
	}
	// A call that is abandoned may still make a container, after the clean-up has looked for it.
	call, cancel := e.callContext()
	defer cancel()
	created, err := e.api.ContainerCreate(call, client.ContainerCreateOptions{Name: b.claim.ID, Config: config, HostConfig: host})
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	for _, warning := range created.Warnings {
		b.downgrades.Add(downgrade.New(engineWarningKind(warning), "The container engine warned: %s", warning))
	}
	if config.OpenStdin {
		tether, err := e.api.ContainerAttach(call, created.ID, client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true})
		if err != nil {
			return err
		}
		b.link.Track(tether.Conn)
	}
	b.main = b.newService(sandbox.MainService, created.ID, cmp.Or(b.image.User, "0"), b.image.Workdir)
	if _, err = e.api.ContainerStart(call, created.ID, client.ContainerStartOptions{}); err != nil || !config.NetworkDisabled {
		return err
	}
	return b.main.StillOffline()
}

// skipNetworking keeps Docker's network layer out of the container's life, which saves a good part of what it costs.
// The runtime still makes a namespace with a loopback, but the files that name it are then ours to write.
func (b *box) skipNetworking(config *container.Config, host *container.HostConfig) error {
	config.NetworkDisabled = true
	for name, text := range map[string]string{"hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n", "hostname": "sandbox\n"} {
		source, err := b.claim.writeToMount(name, []byte(text), 0o644)
		if err != nil {
			return err
		}
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: source, Target: "/etc/" + name})
	}
	return nil
}

// root is the image that holds what earlier sandboxes of the claim changed, else the original.
func (b *box) root(original string) string {
	if n := len(b.claim.layers); n > 0 {
		return b.claim.layers[n-1]
	}
	return original
}

// containerEnv is what the entry point gets. Commands get the spec's variables
// one by one, so that a restart keeps none and they cannot break the tether.
func (b *box) containerEnv() []string {
	// CUDA images ask for all GPUs, which an engine with NVIDIA's runtime as its default would grant.
	env := []string{"NVIDIA_VISIBLE_DEVICES=" + cmp.Or(strings.Join(b.spec.Devices.IDs, ","), "void")}
	if b.spec.Entrypoint || b.spec.Compose.File != "" {
		return sandbox.MergeEnv(b.spec.Env, b.spec.Devices.Env, env)
	}
	return env
}

// hostConfig gives the spec's mounts, devices and limits in the engine's terms.
func (b *box) hostConfig(ctx context.Context) (*container.HostConfig, error) {
	e := b.engine
	limits := b.spec.Limits
	program, err := relay.Program(e.version.Arch)
	if err != nil {
		return nil, err
	}
	scratch, err := binds.RealPath(b.claim.Dir)
	if err != nil {
		return nil, err
	}
	source, err := b.claim.writeToMount("relay", program, 0o755)
	if err != nil {
		return nil, err
	}
	mounts, err := binds.Plan(b.spec, scratch)
	if err != nil {
		return nil, err
	}
	host := &container.HostConfig{ShmSize: limits.SharedMemoryMB << 20}
	for _, m := range append(mounts, sandbox.Mount{Source: source, Target: relayPath, ReadOnly: true}) {
		if e.isPodman() {
			if m.Source, err = plainForPodman(m, scratch); err != nil {
				return nil, err
			}
		}
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	if err := e.passDevices(host, b.spec.Devices); err != nil {
		return nil, err
	}
	host.PidsLimit = new(int64(limits.Processes))
	host.Memory = limits.MemoryMB << 20
	host.MemorySwap = limits.MemoryMB << 20
	if limits.CPUs > 0 {
		info, err := e.systemInfo(ctx)
		if err != nil {
			return nil, err
		}
		cpus := min(max(limits.CPUs, 0.01), float64(info.NCPU))
		if cpus != limits.CPUs {
			b.downgrades.Add(downgrade.New(downgrade.CPULimit, "The container was given %g CPUs, and the task asks for %g.",
				cpus, limits.CPUs))
		}
		const periodMicros = 100_000
		host.CPUPeriod = periodMicros
		host.CPUQuota = int64(cpus * periodMicros)
	}
	return host, nil
}

// passDevices asks the engine for GPUs by name, so that it brings the driver's libraries too.
func (e *Engine) passDevices(host *container.HostConfig, devices sandbox.Devices) error {
	switch ids := devices.IDs; {
	case ids != nil && e.isPodman():
		request, err := podmanGPUs(e.version.Version, ids)
		if err != nil {
			return err
		}
		host.DeviceRequests = []container.DeviceRequest{request}
	case ids != nil:
		host.DeviceRequests = []container.DeviceRequest{{Driver: "nvidia", DeviceIDs: ids, Capabilities: [][]string{{"gpu"}}}}
	default:
		for _, node := range devices.Nodes {
			real, err := binds.RealPath(node)
			if err != nil {
				return err
			}
			host.Devices = append(host.Devices, container.DeviceMapping{PathOnHost: real, PathInContainer: node, CgroupPermissions: "rw"})
		}
	}
	return nil
}

// engineWarningKind classifies a warning about a new container. The Engine API gives these as text alone.
func engineWarningKind(warning string) downgrade.Kind {
	switch text := strings.ToLower(warning); {
	case strings.Contains(text, "memory"):
		return downgrade.MemoryLimit
	case strings.Contains(text, "cpu"):
		return downgrade.CPULimit
	case strings.Contains(text, "pids"):
		return downgrade.ProcessLimit
	}
	return downgrade.EngineWarning
}
