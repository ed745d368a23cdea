package gpu

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A reportedSlice is a MIG device in the output of `nvidia-smi -q -x`, which gives neither its UUID nor its size.
type reportedSlice struct {
	Index           int `xml:"index"`
	GPUInstance     int `xml:"gpu_instance_id"`
	ComputeInstance int `xml:"compute_instance_id"`
}

// listedSlice matches a line of `nvidia-smi -L`. A profile such as 3g.20gb or 1c.3g.20gb begins with its units of compute.
var listedSlice = plaintext.Pattern(`^\s+MIG (([1-9]\d*)[cg]\.\S+)\s+Device\s+(\d+): \(UUID: (MIG-[^)]+)\)`)

// slicesOf returns the MIG slices of a GPU. Each is charged for its share of the whole's compute.
func slicesOf(ctx context.Context, whole GPU, reported []reportedSlice) (parts []GPU, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	listing, err := exec.CommandContext(ctx, "nvidia-smi", "-L").Output()
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi -L could not list the MIG slices of GPU %d: %w", whole.Index, err)
	}
	minors, err := capabilityMinors()
	if err != nil {
		return nil, fmt.Errorf("the device files of GPU %d's MIG slices cannot be found: %w", whole.Index, err)
	}
	_, below, _ := strings.Cut(string(listing), whole.UUID+")\n")
	for line := range strings.Lines(below) {
		match := listedSlice().FindStringSubmatch(line)
		if match == nil { // The next GPU begins.
			break
		}
		profile, index, uuid := match[1], match[3], match[4]
		units, _ := strconv.ParseFloat(match[2], 64)
		part := whole
		part.Name += " MIG " + profile
		part.UUID = uuid
		part.Multiplier *= units / computeUnits(whole.Name)
		for _, slice := range reported {
			if strconv.Itoa(slice.Index) == index {
				instance := fmt.Sprintf("gpu%d/gi%d", whole.Minor, slice.GPUInstance)
				part.Capabilities = [2]int{
					minors[instance+"/access"], minors[fmt.Sprintf("%s/ci%d/access", instance, slice.ComputeInstance)],
				}
			}
		}
		if part.Capabilities[0] == 0 || part.Capabilities[1] == 0 {
			return nil, fmt.Errorf("the driver lists no device files for the MIG slice %s: leave it out with CUDA_VISIBLE_DEVICES", uuid)
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// computeUnits is how many units MIG divides a GPU's compute into.
func computeUnits(name string) float64 {
	if matches(name, "A30") || matches(name, "RTX PRO 6000") {
		return 4
	}
	return 7
}

// capabilityMinors maps the driver's names of MIG capabilities to the N of their files, /dev/nvidia-caps/nvidia-capN.
func capabilityMinors() (map[string]int, error) {
	table, err := os.ReadFile(filepath.Join(cmp.Or(standInDir(), "/proc/driver/nvidia-caps"), "mig-minors"))
	minors := map[string]int{}
	for line := range strings.Lines(string(table)) {
		name, minor, _ := strings.Cut(strings.TrimSpace(line), " ")
		minors[name], _ = strconv.Atoi(minor)
	}
	return minors, err
}
