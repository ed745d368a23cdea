package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// A service is what a Compose file sets for a sandbox.
type service struct {
	// entrypoint and command are nil unless the file gives them.
	entrypoint, command []string
	env                 []string
	workdir, user       string
	mounts              []sandbox.Mount
	limits              sandbox.Limits
	capabilities        []string
}

var (
	honouredKeys = strings.Fields(`build image entrypoint command environment working_dir user volumes
		shm_size cpus mem_limit pids_limit deploy cap_add security_opt`)
	// idleKeys change nothing in a sandbox on any backend: its only network is the gateway, and its GPUs come by lease.
	idleKeys = strings.Fields(`network_mode networks ports expose container_name restart gpus runtime labels
		pull_policy logging init tty stdin_open stop_signal stop_grace_period`)
)

// Check says why a Compose file cannot be run without Compose, if it cannot. It returns the capabilities that the service adds.
func Check(spec sandbox.Spec) (capabilities []string, err error) {
	s, err := readService(spec)
	return s.capabilities, err
}

// readService reads a file's only service, and refuses by name what cannot be honoured.
func readService(spec sandbox.Spec) (service, error) {
	f, err := open(spec)
	if err != nil {
		return service{}, err
	}
	if f.Include != nil {
		return service{}, errors.New("include is not supported; put all services in one file")
	}
	for _, name := range slices.Sorted(maps.Keys(f.Services)) {
		if name != sandbox.MainService {
			return service{}, fmt.Errorf("it has the service %s beside %s", name, sandbox.MainService)
		}
	}
	main := f.Services[sandbox.MainService]
	f.only(main, "", slices.Concat(honouredKeys, idleKeys)...)
	s := service{
		entrypoint: f.words(main["entrypoint"]), command: f.words(main["command"]),
		workdir: f.text(main["working_dir"]), user: f.text(main["user"]),
		mounts: f.mounts(main["volumes"]), limits: f.limits(main),
	}
	variables := f.settings(main["environment"])
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		s.env = append(s.env, name+"="+variables[name])
	}
	for _, capability := range f.list(main["cap_add"]) {
		if !IsHarmless(capability) {
			f.mistake("it asks for the capability %s, which would let the task out of its sandbox; remove that", capability)
		}
		s.capabilities = append(s.capabilities, capabilityName(capability))
	}
	for _, option := range f.list(main["security_opt"]) {
		if !strings.HasPrefix(option, "no-new-privileges") {
			f.mistake("it asks for security_opt: %s, which would let the task out of its sandbox; remove that", option)
		}
	}
	return s, f.err
}

// only refuses a mapping's other keys, but for extensions. within names the mapping.
func (f *file) only(m mapping, within string, keys ...string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !slices.Contains(keys, key) && !strings.HasPrefix(key, "x-") {
			f.mistake("it sets %s%s, which only a container engine honours", within, key)
		}
	}
}

func (f *file) limits(main mapping) sandbox.Limits {
	deploy := f.mapping(main["deploy"])
	f.only(deploy, "deploy.", "resources", "restart_policy")
	limits := f.mapping(f.mapping(deploy["resources"])["limits"])
	f.only(limits, "deploy.resources.limits.", "cpus", "memory", "pids")
	return sandbox.Limits{
		CPUs:           cmp.Or(f.number(limits["cpus"]), f.number(main["cpus"])),
		MemoryMB:       cmp.Or(f.megabytes(limits["memory"]), f.megabytes(main["mem_limit"])),
		Processes:      int(cmp.Or(f.number(limits["pids"]), f.number(main["pids_limit"]))),
		SharedMemoryMB: f.megabytes(main["shm_size"]),
	}
}

// number reads a limit, of which -1 means none.
func (f *file) number(node yaml.Node) float64 {
	text := cmp.Or(f.text(node), "0")
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		f.mistake("line %d: %q is not a number", node.Line, text)
	}
	return max(number, 0)
}

// megabytes reads a size such as 8gb, and rounds it up.
func (f *file) megabytes(node yaml.Node) int64 {
	bytes, err := units.RAMInBytes(cmp.Or(f.text(node), "0"))
	if err != nil {
		f.mistake("line %d: %w", node.Line, err)
	}
	return (bytes + units.MiB - 1) / units.MiB
}

// A volume is one entry of a service's volumes.
type volume struct {
	sandbox.Mount
	// named is set if Source is the name of a volume, or empty, and not a path of the host.
	named bool
}

// mounts reads a service's volumes. One that is no folder of the host needs no mount: like a path
// in the sandbox's root, it starts with what the image has there, and ends with the sandbox.
func (f *file) mounts(node yaml.Node) (mounts []sandbox.Mount) {
	var items []yaml.Node
	f.decode(node, &items)
	used := map[string]bool{}
	for _, item := range items {
		v := f.volume(item)
		declared := f.Volumes[v.Source]
		switch {
		case !path.IsAbs(v.Target):
			f.mistake("line %d: a volume's path in the sandbox must be absolute", item.Line)
		case !v.named:
			v.Source = f.hostPath(f.dir, v.Source)
			mounts = append(mounts, v.Mount)
		case declared["external"] == true || declared["driver_opts"] != nil:
			f.mistake("the volume %s lies outside the task, which would let it out of its sandbox; make it a plain volume", v.Source)
		case v.ReadOnly || v.Source != "" && used[v.Source]:
			f.mistake("the volume %s is read-only or mounted twice, which only a container engine honours", v.Source)
		}
		used[v.Source] = true
	}
	return mounts
}

func (f *file) volume(node yaml.Node) (v volume) {
	if kind(node) != yaml.ScalarNode {
		long := f.mapping(node)
		f.only(long, "volumes.", "type", "source", "target", "read_only", "bind", "consistency")
		kind := f.text(long["type"])
		if kind != "bind" && kind != "volume" {
			f.mistake("it has a volume of the type %q, which only a container engine honours", kind)
		}
		mount := sandbox.Mount{
			Source:   f.text(long["source"]),
			Target:   f.text(long["target"]),
			ReadOnly: f.text(long["read_only"]) == "true",
		}
		return volume{Mount: mount, named: kind == "volume"}
	}
	parts := strings.SplitN(f.text(node), ":", 3)
	if len(parts) == 1 {
		return volume{Mount: sandbox.Mount{Target: parts[0]}, named: true}
	}
	v.Source = parts[0]
	v.Target = parts[1]
	v.ReadOnly = len(parts) == 3 && slices.Contains(strings.Split(parts[2], ","), "ro")
	v.named = strings.IndexAny(v.Source, "/.~") != 0
	return v
}
