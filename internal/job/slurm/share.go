package slurm

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// What a job asks for if its task does not say. A cluster's own default is often one core and a gigabyte,
// on which a good submission fails, or else a whole node.
const (
	defaultCPUs           = 2
	defaultMemoryMB       = 8 << 10
	defaultCPUsPerGPU     = 8
	defaultMemoryMBPerGPU = 64 << 10
)

// withShareOf fills in the cores and memory that are not given: the defaults, or the job's share of the node if that is less.
func (n Needs) withShareOf(node Needs) Needs {
	cpus, memoryMB := defaultCPUs, int64(defaultMemoryMB)
	if n.GPUs > 0 {
		cpus = n.GPUs * defaultCPUsPerGPU
		memoryMB = int64(n.GPUs) * defaultMemoryMBPerGPU
	}
	if node.CPUs > 0 {
		share := 1.0
		if n.GPUs > 0 && node.GPUs > 0 {
			share = float64(n.GPUs) / float64(node.GPUs)
		}
		const usable = 0.9 // A site may keep some of a node's memory for the system.
		cpus = min(cpus, max(1, int(share*float64(node.CPUs))))
		memoryMB = min(memoryMB, max(1, int64(share*usable*float64(node.MemoryMB))))
	}
	n.CPUs = cmp.Or(n.CPUs, cpus)
	n.MemoryMB = cmp.Or(n.MemoryMB, memoryMB)
	return n
}

// gpuResource matches the GPUs among a node's generic resources, as in gpu:4 or gpu:a100:8(S:0-1).
var gpuResource = plaintext.Pattern(`(?:^|,)gpu:(?:[^:,(]+:)?(\d+)`)

// smallestNode returns what the node with the least memory has, among those of the partitions that have so many GPUs.
// It returns zero if sinfo shows none.
func smallestNode(ctx context.Context, partitions string, gpus int) (smallest Needs) {
	out, _ := run(ctx, nil, "sinfo", "--noheader", "--all", "--exact", "--format=%P %c %m %G") // if it fails, so will what follows
	for line := range strings.Lines(out) {
		columns := strings.Fields(line)
		if len(columns) != 4 || !isChosen(columns[0], partitions) {
			continue
		}
		var node Needs
		node.CPUs, _ = strconv.Atoi(columns[1])
		node.MemoryMB, _ = strconv.ParseInt(columns[2], 10, 64)
		for _, match := range gpuResource().FindAllStringSubmatch(columns[3], -1) {
			count, _ := strconv.Atoi(match[1])
			node.GPUs += count
		}
		if node.GPUs >= gpus && (smallest.CPUs == 0 || node.MemoryMB < smallest.MemoryMB) {
			smallest = node
		}
	}
	return smallest
}
