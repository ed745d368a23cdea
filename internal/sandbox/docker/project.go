package docker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/compose"
)

type object = map[string]any

// A project is a Compose file as `compose config` prints it: merged, with long forms and absolute paths.
type project struct {
	Services map[string]object `json:"services"`
	Networks map[string]object `json:"networks,omitempty"`
	Volumes  map[string]object `json:"volumes,omitempty"`
	Configs  map[string]object `json:"configs,omitempty"`
	Secrets  map[string]object `json:"secrets,omitempty"`
}

// child returns the object under a key, making it if need be.
func child(parent object, key string) object {
	found, ok := parent[key].(object)
	if !ok {
		found = object{}
		parent[key] = found
	}
	return found
}

func items(value any) []any {
	list, _ := value.([]any)
	return list
}

// confine cuts every way out of the project but the gateway, labels all that it
// makes, and refuses what would hand a task the host.
func (p *project) confine(id string, spec sandbox.Spec) error {
	allowed := compose.HostPaths(spec)
	if p.Networks == nil {
		p.Networks = map[string]object{}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Services)) {
		service := p.Services[name]
		if reach := reachesHost(service, allowed); reach != "" {
			return fmt.Errorf("the service %s asks for %s, which would let the task out of its sandbox; remove that", name, reach)
		}
		p.confineService(id, service)
	}
	if len(p.Services) == 1 {
		p.Networks = nil
	}
	for name, network := range p.Networks {
		p.Networks[name] = object{
			"internal": true, "labels": object{ownerLabel: id}, "ipam": child(network, "ipam"),
			"driver_opts": object{"com.docker.network.bridge.inhibit_ipv4": "true"}, // the host then has no address on it
		}
	}
	for name, volume := range p.Volumes {
		if volume["external"] == true || volume["driver_opts"] != nil {
			return fmt.Errorf("the volume %s lies outside the task, which would let it out of its sandbox; make it a plain volume", name)
		}
		p.Volumes[name] = object{"labels": object{ownerLabel: id}}
	}
	for _, files := range []map[string]object{p.Configs, p.Secrets} {
		for name, entry := range files {
			if file, ok := entry["file"].(string); ok && !allowed(file) {
				return fmt.Errorf("%s names the host's %s, which is outside the task; copy it into the task", name, file)
			}
		}
	}
	return nil
}

// confineService labels a service, and removes its GPUs, its published ports and any network but the project's own.
func (p *project) confineService(id string, service object) {
	child(service, "labels")[ownerLabel] = id
	child(service, "environment")["NVIDIA_VISIBLE_DEVICES"] = "void"
	// GPUs come by lease, and fixed names and ports would collide between trials.
	delete(child(child(child(service, "deploy"), "resources"), "reservations"), "devices")
	alias, _ := service["container_name"].(string)
	for _, key := range []string{"ports", "container_name", "gpus", "runtime", "restart"} {
		delete(service, key)
	}
	switch mode, _ := service["network_mode"].(string); {
	case len(p.Services) == 1:
		delete(service, "networks")
		service["network_mode"] = "none"
	case mode != "none" && !strings.HasPrefix(mode, "service:"):
		delete(service, "network_mode")
		networks := child(service, "networks")
		if len(networks) == 0 {
			networks["default"] = nil
		}
		for network := range networks {
			if p.Networks[network] == nil {
				p.Networks[network] = object{}
			}
			settings := child(networks, network)
			if alias != "" {
				settings["aliases"] = append(items(settings["aliases"]), alias)
			}
		}
		service["dns"] = []string{"127.0.0.1"} // or the engine would look outside names up for it
	}
}

// checkReads refuses a file that would have Compose itself read the host's files, which may hold keys.
func checkReads(spec sandbox.Spec) error {
	var file struct {
		Include  any
		Services map[string]object
	}
	text, err := os.ReadFile(spec.Compose.File)
	if err := cmp.Or(err, yaml.Unmarshal(text, &file)); err != nil {
		return err
	}
	dir := filepath.Dir(spec.Compose.File)
	allowed := compose.HostPaths(spec)
	names := []any{".env"}
	for _, service := range file.Services {
		if extended, _ := service["extends"].(object); extended["file"] != nil {
			file.Include = extended
		}
		for _, key := range []string{"env_file", "label_file"} {
			if name, single := service[key].(string); single {
				names = append(names, name)
			}
			names = append(names, items(service[key])...)
		}
	}
	if file.Include != nil {
		return errors.New("include, and extends with a file, are not supported; put all services in one file")
	}
	for _, item := range names {
		if long, ok := item.(object); ok {
			item = long["path"]
		}
		name := strings.NewReplacer("${CONTEXT_DIR}", dir, "$CONTEXT_DIR", dir).Replace(fmt.Sprint(item))
		if strings.Contains(strings.TrimPrefix(name, dir), "$") || strings.HasPrefix(name, "~") ||
			filepath.IsAbs(name) && !allowed(name) || !filepath.IsAbs(name) && !allowed(filepath.Join(dir, name)) {
			return fmt.Errorf("it reads %s, which may be outside the task; give a plain path inside it", item)
		}
	}
	return nil
}

// reachesHost names a setting that gives a service part of the host, if it has one.
func reachesHost(service object, allowed func(string) bool) string {
	refused := []string{
		"privileged", "devices", "device_cgroup_rules", "cgroup_parent", "use_api_socket", "provider", "post_start", "pre_stop",
	}
	for _, key := range refused {
		if value := service[key]; value != nil && value != false {
			return key
		}
	}
	for _, key := range []string{"pid", "ipc", "uts", "userns_mode", "cgroup"} {
		if mode, _ := service[key].(string); mode == "host" || strings.HasPrefix(mode, "container:") {
			return key + ": " + mode
		}
	}
	for _, capability := range items(service["cap_add"]) {
		if !compose.IsHarmless(fmt.Sprint(capability)) {
			return fmt.Sprint("the capability ", capability)
		}
	}
	for _, key := range []string{"security_opt", "volumes_from"} {
		for _, item := range items(service[key]) {
			text := fmt.Sprint(item)
			if strings.HasPrefix(text, "container:") || key == "security_opt" && !strings.HasPrefix(text, "no-new-privileges") {
				return key + ": " + text
			}
		}
	}
	for _, item := range items(service["volumes"]) {
		if volume, _ := item.(object); volume["type"] == "bind" && !allowed(fmt.Sprint(volume["source"])) {
			return fmt.Sprint("the host's ", volume["source"])
		}
	}
	if build, ok := service["build"].(object); ok && !allowed(fmt.Sprint(build["context"])) {
		return fmt.Sprint("a build from ", build["context"])
	}
	return ""
}

// configureMain gives the main service the sandbox's mounts, devices and variables, and its limits where the file sets none.
func (p *project) configureMain(host *container.HostConfig, env []string) {
	main := p.Services[sandbox.MainService]
	literal := strings.NewReplacer("$", "$$").Replace
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		child(main, "environment")[name] = literal(value)
	}
	volumes := items(main["volumes"])
	for _, m := range host.Mounts {
		volumes = slices.DeleteFunc(volumes, func(item any) bool {
			volume, _ := item.(object)
			return volume["target"] == literal(m.Target)
		})
		volumes = append(volumes, object{"type": "bind", "source": literal(m.Source), "target": literal(m.Target), "read_only": m.ReadOnly})
	}
	main["volumes"] = volumes
	resources := child(child(main, "deploy"), "resources")
	limits := child(resources, "limits")
	if host.CPUQuota > 0 { // a file often repeats the task's number, which may be more than the machine has
		delete(main, "cpus")
		limits["cpus"] = float64(host.CPUQuota) / float64(host.CPUPeriod)
	}
	if host.Memory > 0 && main["mem_limit"] == nil && limits["memory"] == nil {
		limits["memory"] = fmt.Sprint(host.Memory)
		main["memswap_limit"] = fmt.Sprint(host.MemorySwap)
	}
	if main["pids_limit"] == nil && limits["pids"] == nil {
		limits["pids"] = *host.PidsLimit
	}
	if main["shm_size"] == nil {
		main["shm_size"] = fmt.Sprint(host.ShmSize)
	}
	for _, request := range host.DeviceRequests {
		child(resources, "reservations")["devices"] = []object{
			{"driver": request.Driver, "device_ids": request.DeviceIDs, "capabilities": request.Capabilities[0]},
		}
	}
	for _, device := range host.Devices {
		main["devices"] = append(items(main["devices"]), strings.TrimSuffix(device.PathOnHost+":"+device.PathInContainer, ":"))
	}
}
