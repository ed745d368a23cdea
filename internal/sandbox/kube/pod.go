package kube

import (
	"fmt"
	"slices"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// A pod holds the fields of a Pod that are read back from the cluster.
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
	resources := []struct {
		name  string
		kind  downgrade.Kind
		asked bool
	}{{"cpu", downgrade.CPULimit, limits.CPUs > 0}, {"memory", downgrade.MemoryLimit, limits.MemoryMB > 0}}
	for _, c := range p.Spec.Containers {
		for _, limit := range resources {
			if value := c.Resources.Limits[limit.name]; c.Name == mainName && !limit.asked && value != "" {
				list.Add(downgrade.New(limit.kind, "The cluster set a %s limit of %s, where the task has none.", limit.name, value))
			}
		}
	}
	return list
}
