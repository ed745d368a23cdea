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
)

type object = map[string]any

const (
	mainName     = "main"
	helperName   = "helper"
	managerLabel = "app.kubernetes.io/managed-by"
	gpuResource  = "nvidia.com/gpu"
)

// Where things are in a pod. Only the helper sees the whole store.
const (
	storeDir   = "/.reprise-store"
	relayPath  = storeDir + "/relay"
	signalsDir = "/.reprise"
	// readyFile, in signalsDir, lets main start.
	readyFile = "/ready"
	// abandonedFile, in signalsDir, ends main. The helper creates it when the lease is not renewed.
	abandonedFile = "/abandoned"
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
	deadline := int(math.Ceil(c.config.Deadline.Seconds()))
	volumes, mounts := volumesFor(spec, shares)
	nodes, tolerations := c.placement(spec)
	var secrets []object
	for _, secret := range c.config.PullSecrets {
		secrets = append(secrets, object{"name": secret})
	}
	podSpec := object{
		"initContainers":               []object{c.helperManifest(spec.Image, deadline)},
		"containers":                   []object{mainManifest(spec, mounts)},
		"volumes":                      volumes,
		"hostname":                     "sandbox",
		"automountServiceAccountToken": false,
		"enableServiceLinks":           false,
		// A memory kill may end main as a whole. It is then started again, with the files in its mounts.
		"restartPolicy":                 "OnFailure",
		"activeDeadlineSeconds":         deadline,
		"terminationGracePeriodSeconds": 1,
		"nodeSelector":                  nodes,
		"tolerations":                   tolerations,
		"imagePullSecrets":              secrets,
	}
	if c.config.RuntimeClass != "" {
		podSpec["runtimeClassName"] = c.config.RuntimeClass
	}
	// Moving the pod to save a node would lose an attempt.
	annotations := object{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
	metadata := object{"name": name, "labels": ownerLabels(), "annotations": annotations}
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": podSpec}
}

// containerManifest returns what the two containers have in common.
func containerManifest(name, image string, command []string, capabilities object) object {
	return object{
		"name": name, "image": image, "imagePullPolicy": "IfNotPresent", "command": command,
		// CUDA images ask for all GPUs, which a node with NVIDIA's runtime as its default would grant.
		"env": []object{{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}},
		"securityContext": object{
			"runAsUser": 0, "runAsGroup": 0, "allowPrivilegeEscalation": false,
			"seccompProfile": object{"type": "RuntimeDefault"}, "capabilities": capabilities,
		},
	}
}

// helperManifest returns the helper container, whose startup probe holds main back for up to deadline seconds.
func (c *Backend) helperManifest(image string, deadline int) object {
	command := bash(helperScript, fmt.Sprint(int(c.lease.Seconds())))
	helper := containerManifest(helperName, image, command, object{"add": []string{"NET_ADMIN"}, "drop": []string{"NET_RAW"}})
	helper["restartPolicy"] = "Always" // which makes it a sidecar
	helper["startupProbe"] = object{
		"exec":             object{"command": bash(readyScript)},
		"periodSeconds":    1,
		"timeoutSeconds":   60,
		"failureThreshold": deadline,
	}
	helper["resources"] = object{"requests": object{"cpu": "50m", "memory": "64Mi"}, "limits": object{"cpu": "1", "memory": "512Mi"}}
	helper["volumeMounts"] = []object{{"name": "store", "mountPath": storeDir}}
	return helper
}

// mainManifest returns the container in which commands run, with the spec's limits and GPUs.
func mainManifest(spec sandbox.Spec, mounts []object) object {
	main := containerManifest(mainName, spec.Image, bash(mainScript), object{"drop": []string{"NET_RAW", "MKNOD"}})
	limits := object{}
	if cpus := spec.Limits.CPUs; cpus > 0 {
		limits["cpu"] = fmt.Sprintf("%dm", max(10, int64(math.Round(cpus*1000))))
	}
	if memory := spec.Limits.MemoryMB; memory > 0 {
		limits["memory"] = fmt.Sprintf("%dMi", memory)
	}
	if order := spec.Devices.Order; order != nil {
		limits[gpuResource] = strconv.Itoa(order.GPUs)
		delete(main, "env")
	}
	main["resources"] = object{"requests": limits, "limits": limits}
	main["volumeMounts"] = mounts
	return main
}

// placement returns the pod's node selector and tolerations.
func (c *Backend) placement(spec sandbox.Spec) (nodes map[string]string, tolerations []object) {
	nodes = map[string]string{}
	maps.Copy(nodes, c.config.Nodes)
	for _, key := range c.config.Tolerations {
		tolerations = append(tolerations, object{"key": key, "operator": "Exists"})
	}
	if spec.Devices.Order != nil {
		tolerations = append(tolerations, object{"key": gpuResource, "operator": "Exists"})
		maps.Copy(nodes, c.config.GPUNodes)
	}
	return nodes, tolerations
}

// volumesFor returns the pod's volumes, and the main container's mounts of them.
func volumesFor(spec sandbox.Spec, shares []*share) (volumes, mounts []object) {
	volumes = []object{
		{"name": "store", "emptyDir": object{}},
		{"name": "shm", "emptyDir": object{"medium": "Memory", "sizeLimit": fmt.Sprintf("%dMi", spec.Limits.SharedMemoryMB)}},
	}
	mounts = []object{
		{"name": "shm", "mountPath": "/dev/shm"},
		{"name": "store", "subPath": "signals", "mountPath": signalsDir, "readOnly": true},
	}
	volumeOf := map[string]string{"": "store"} // by PersistentVolumeClaim
	for _, s := range shares {
		if volumeOf[s.claim] == "" {
			volumeOf[s.claim] = fmt.Sprint("claim-", len(volumeOf))
			claim := object{"claimName": s.claim, "readOnly": true}
			volumes = append(volumes, object{"name": volumeOf[s.claim], "persistentVolumeClaim": claim})
		}
		mounts = append(mounts, object{"name": volumeOf[s.claim], "subPath": s.subPath, "mountPath": s.Target, "readOnly": s.ReadOnly})
	}
	return volumes, mounts
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// ownerLabels name the user, machine and process that made a pod.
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
