package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise-eval/reprise/internal/sandbox/kube"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// kubeSettings say where pods go. The login stays in the kubeconfig.
type kubeSettings struct {
	Context      string   `json:"context,omitempty"`
	Namespace    string   `json:"namespace,omitempty"`
	GPU          string   `json:"gpu,omitempty"`
	Nodes        []string `json:"nodes,omitempty"`
	GPUNodes     []string `json:"gpu_nodes,omitempty"`
	Tolerations  []string `json:"tolerations,omitempty"`
	PullSecrets  []string `json:"pull_secrets,omitempty"`
	RuntimeClass string   `json:"runtime_class,omitempty"`
	Volumes      []string `json:"volumes,omitempty"`
	Wait         float64  `json:"wait_sec,omitempty"`
	Deadline     float64  `json:"deadline_sec,omitempty"`
}

func (k *kubeSettings) flags(f *pflag.FlagSet) {
	f.StringVar(&k.Context, "kube-context", "", "kube: the kubeconfig's context `NAME` (default: the current one)")
	f.StringVar(&k.Namespace, "kube-namespace", "", "kube: make pods in the namespace `NAME` (default: the context's)")
	f.StringVar(&k.GPU, "kube-gpu", "", "kube: the `KIND` of the cluster's GPUs, such as H100, by which their hours are charged")
	f.StringSliceVar(&k.Nodes, "kube-node", nil, "kube: only on nodes with `LABEL=VALUE` (repeatable)")
	f.StringSliceVar(&k.GPUNodes, "kube-gpu-node", nil, "kube: pods with GPUs only on nodes with `LABEL=VALUE` (repeatable)")
	f.StringSliceVar(&k.Tolerations, "kube-tolerate", nil, "kube: also on nodes with the taint `KEY` (repeatable)")
	f.StringSliceVar(&k.PullSecrets, "kube-pull-secret", nil, "kube: pull images with the secret `NAME` (repeatable)")
	f.StringVar(&k.RuntimeClass, "kube-runtime-class", "", "kube: the pods' runtime class `NAME`")
	f.StringArrayVar(&k.Volumes, "kube-volume", nil,
		"kube: mount inputs from a volume claim that holds a folder, as `CLAIM=DIR`, instead of copying them (repeatable)")
	f.Float64Var(&k.Wait, "kube-wait", 0, fmt.Sprintf("kube: `SECONDS` for a pod to get a node and its image (default %g)",
		kube.DefaultWait.Seconds()))
	f.Float64Var(&k.Deadline, "kube-deadline", 0,
		fmt.Sprintf("kube: `SECONDS` after which the cluster ends a pod, whatever it is doing (default %g)",
			kube.DefaultDeadline.Seconds()))
}

// check also makes the volumes' folders hold from any folder.
func (k *kubeSettings) check() error {
	const year = 365 * 24 * 3600
	for flag, seconds := range map[string]float64{"wait": k.Wait, "deadline": k.Deadline} {
		if inRange := seconds >= 0 && seconds <= year; !inRange {
			return fmt.Errorf("--kube-%s must be a number of seconds, up to a year", flag)
		}
	}
	for flag, list := range map[string][]string{"node": k.Nodes, "gpu-node": k.GPUNodes, "volume": k.Volumes} {
		for i, pair := range list {
			name, value, ok := strings.Cut(pair, "=")
			if !ok || name == "" || value == "" && flag == "volume" {
				return fmt.Errorf("--kube-%s %s must have the form NAME=VALUE", flag, pair)
			} else if dir, err := filepath.Abs(value); flag == "volume" && err == nil {
				list[i] = name + "=" + dir
			}
		}
	}
	return nil
}

// deadline is a pod's longest life, in seconds.
func (k *kubeSettings) deadline() float64 { return cmp.Or(k.Deadline, kube.DefaultDeadline.Seconds()) }

func (k *kubeSettings) cluster(progress io.Writer) *kube.Backend {
	pairs := func(list []string) map[string]string {
		values := map[string]string{}
		for _, pair := range list {
			name, value, _ := strings.Cut(pair, "=")
			values[name] = value
		}
		return values
	}
	return kube.New(kube.Config{
		Context: k.Context, Namespace: k.Namespace, Nodes: pairs(k.Nodes), GPUNodes: pairs(k.GPUNodes), Volumes: pairs(k.Volumes),
		Tolerations: k.Tolerations, PullSecrets: k.PullSecrets, RuntimeClass: k.RuntimeClass,
		Wait: budget.Duration(k.Wait), Deadline: budget.Duration(k.Deadline), Progress: progress,
	})
}
