package kube

import (
	"fmt"
	"maps"
	"math"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

type object = map[string]any

const (
	mainName, helperName = "main", "helper"
	managerLabel         = "app.kubernetes.io/managed-by"
	gpuResource          = "nvidia.com/gpu"
)

// Where things are in a pod. Only the helper sees the whole store.
const (
	storeDir   = "/.reprise-store"
	relayPath  = storeDir + "/relay"
	signalsDir = "/.reprise"
	// readyFile lets main start. abandonedFile ends it.
	readyFile, abandonedFile = "/ready", "/abandoned"
)

// The first processes reap orphans, and wait by reading a pipe to which nothing writes.
const (
	helperScript = `exec <> <(:); trap SECONDS=0 USR1; trap exit TERM; cd ` + storeDir + `; mkdir -p signals
while ((SECONDS < $1)); do read -t 1; done
: >signals` + abandonedFile + `; : >>signals` + readyFile + `; while :; do read -t 1; done`
	mainScript = `exec <> <(:); trap '' HUP INT QUIT TERM USR1 USR2 ALRM PIPE; until [ -e ` + signalsDir + abandonedFile +
		` ]; do read -t 2; done; exit 0`
	// readyScript is the helper's startup probe.
	readyScript = `exec <> <(:); until [ -e ` + storeDir + `/signals` + readyFile +
		` ]; do ((SECONDS < 20)) || exit 1; read -t 0.05; done; exit 0`
)

// bash returns a container's command. Kubernetes would expand $(NAME), and halve $$.
func bash(script string, args ...string) []string {
	return slices.Concat(guest.Bash, []string{"-c", strings.ReplaceAll(script, "$", "$$"), "bash"}, args)
}

// manifest returns the pod for a spec. The spec's variables are not in it, where all who may list pods would see them.
func (c *Backend) manifest(name string, spec sandbox.Spec, shares []*share) object {
	container := func(name string, command []string, capabilities object) object {
		return object{
			"name": name, "image": spec.Image, "imagePullPolicy": "IfNotPresent", "command": command,
			// CUDA images ask for all GPUs, which a node with NVIDIA's runtime as its default would grant.
			"env": []object{{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}},
			"securityContext": object{
				"runAsUser": 0, "runAsGroup": 0, "allowPrivilegeEscalation": false,
				"seccompProfile": object{"type": "RuntimeDefault"}, "capabilities": capabilities,
			},
		}
	}
	deadline := int(math.Ceil(c.config.Deadline.Seconds()))
	helper := container(helperName, bash(helperScript, fmt.Sprint(int(c.lease.Seconds()))),
		object{"add": []string{"NET_ADMIN"}, "drop": []string{"NET_RAW"}})
	helper["restartPolicy"] = "Always" // which makes it a sidecar
	helper["startupProbe"] = object{
		"exec":             object{"command": bash(readyScript)},
		"periodSeconds":    1,
		"timeoutSeconds":   60,
		"failureThreshold": deadline,
	}
	helper["resources"] = object{"requests": object{"cpu": "50m", "memory": "64Mi"}, "limits": object{"cpu": "1", "memory": "512Mi"}}
	helper["volumeMounts"] = []object{{"name": "store", "mountPath": storeDir}}

	main := container(mainName, bash(mainScript), object{"drop": []string{"NET_RAW", "MKNOD"}})
	limits := object{}
	nodes := map[string]string{}
	maps.Copy(nodes, c.config.Nodes)
	var tolerations, secrets []object
	for _, key := range c.config.Tolerations {
		tolerations = append(tolerations, object{"key": key, "operator": "Exists"})
	}
	for _, secret := range c.config.PullSecrets {
		secrets = append(secrets, object{"name": secret})
	}
	if cpus := spec.Limits.CPUs; cpus > 0 {
		limits["cpu"] = fmt.Sprintf("%dm", max(10, int64(math.Round(cpus*1000))))
	}
	if memory := spec.Limits.MemoryMB; memory > 0 {
		limits["memory"] = fmt.Sprintf("%dMi", memory)
	}
	if order := spec.Devices.Order; order != nil {
		limits[gpuResource] = strconv.Itoa(order.GPUs)
		tolerations = append(tolerations, object{"key": gpuResource, "operator": "Exists"})
		maps.Copy(nodes, c.config.GPUNodes)
		delete(main, "env")
	}
	main["resources"] = object{"requests": limits, "limits": limits}
	volumes := []object{
		{"name": "store", "emptyDir": object{}},
		{"name": "shm", "emptyDir": object{"medium": "Memory", "sizeLimit": fmt.Sprintf("%dMi", spec.Limits.SharedMemoryMB)}},
	}
	mounts := []object{
		{"name": "shm", "mountPath": "/dev/shm"},
		{"name": "store", "subPath": "signals", "mountPath": signalsDir, "readOnly": true},
	}
	claims := map[string]string{"": "store"}
	for _, s := range shares {
		if claims[s.claim] == "" {
			claims[s.claim] = fmt.Sprint("claim-", len(claims))
			volumes = append(volumes, object{
				"name":                  claims[s.claim],
				"persistentVolumeClaim": object{"claimName": s.claim, "readOnly": true},
			})
		}
		mounts = append(mounts, object{"name": claims[s.claim], "subPath": s.subPath, "mountPath": s.Target, "readOnly": s.ReadOnly})
	}
	main["volumeMounts"] = mounts

	podSpec := object{
		"initContainers": []object{helper}, "containers": []object{main}, "volumes": volumes, "hostname": "sandbox",
		"automountServiceAccountToken": false, "enableServiceLinks": false,
		// A memory kill may end main as a whole. It is then started again, with the files in its mounts.
		"restartPolicy": "OnFailure", "activeDeadlineSeconds": deadline, "terminationGracePeriodSeconds": 1,
		"nodeSelector": nodes, "tolerations": tolerations, "imagePullSecrets": secrets,
	}
	if c.config.RuntimeClass != "" {
		podSpec["runtimeClassName"] = c.config.RuntimeClass
	}
	return object{"apiVersion": "v1", "kind": "Pod", "spec": podSpec, "metadata": object{
		"name": name, "labels": ownerLabels(),
		// Moving the pod to save a node would lose an attempt.
		"annotations": object{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"},
	}}
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

func ownerLabels() object {
	label := func(text string) string {
		text = notInLabel.ReplaceAllString(text, "-")
		return strings.Trim(text[:min(len(text), 63)], "._-")
	}
	who := strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		who = u.Username
	}
	host, _ := os.Hostname()
	return object{
		managerLabel:   "reprise",
		"reprise/user": label(who),
		"reprise/host": label(host),
		"reprise/pid":  strconv.Itoa(os.Getpid()),
	}
}

// A pod is what is read of one.
type pod struct {
	Metadata struct{ Name, DeletionTimestamp string }
	Spec     struct {
		HostNetwork, HostPID, ShareProcessNamespace bool
		Volumes                                     []struct {
			Name              string
			Secret, Projected any
		}
		Containers []struct {
			Name      string
			Resources struct{ Limits map[string]string }
		}
	}
	Status struct {
		Phase, Reason, Message                   string
		Conditions                               []struct{ Type, Status, Message string }
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type containerStatus struct {
	Name, ImageID    string
	RestartCount     int
	State, LastState struct{ Running, Waiting, Terminated *containerState }
}

type containerState struct{ Reason, Message string }

func (p *pod) container(name string) containerStatus {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return containerStatus{}
}

// ended says why the pod is over, if it is.
func (p *pod) ended() error {
	switch s := p.Status; {
	case p.Metadata.DeletionTimestamp != "":
		return fmt.Errorf("the pod %s was deleted", p.Metadata.Name)
	case s.Reason == "DeadlineExceeded":
		return fmt.Errorf("the pod %s reached its deadline; raise --kube-deadline", p.Metadata.Name)
	case s.Phase == "Succeeded":
		return fmt.Errorf("the pod %s ended, having heard nothing from reprise", p.Metadata.Name)
	case s.Phase == "Failed":
		return fmt.Errorf("the pod %s failed: %s %s", p.Metadata.Name, s.Reason, s.Message)
	}
	return nil
}

// checkAdmitted refuses what the cluster's admission rules added to a pod, if that would weaken it.
// On the node's own network, the helper would take the node offline.
func (p *pod) checkAdmitted() error {
	if p.Spec.HostNetwork || p.Spec.HostPID || p.Spec.ShareProcessNamespace {
		return fmt.Errorf("the cluster made the pod share its network or its processes; exempt pods labelled %s=reprise from that",
			managerLabel)
	}
	for _, volume := range p.Spec.Volumes {
		if volume.Secret != nil || volume.Projected != nil {
			return fmt.Errorf("the cluster added the volume %s, which may hold a key; exempt pods labelled %s=reprise from that",
				volume.Name, managerLabel)
		}
	}
	return nil
}

// downgrades names the limits that differ from those asked for.
func (p *pod) downgrades(limits sandbox.Limits) (list downgrade.List) {
	list.Add(downgrade.New(downgrade.ProcessLimit,
		"The limit of %d processes is not enforced, because in Kubernetes only a node has one.", limits.Processes))
	for _, c := range p.Spec.Containers {
		for _, limit := range []struct {
			name  string
			kind  downgrade.Kind
			asked bool
		}{{"cpu", downgrade.CPULimit, limits.CPUs > 0}, {"memory", downgrade.MemoryLimit, limits.MemoryMB > 0}} {
			if value := c.Resources.Limits[limit.name]; c.Name == mainName && !limit.asked && value != "" {
				list.Add(downgrade.New(limit.kind, "The cluster set a %s limit of %s, where the task has none.", limit.name, value))
			}
		}
	}
	return list
}
