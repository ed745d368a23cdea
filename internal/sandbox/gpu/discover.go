package gpu

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// queryTimeout allows for a driver that has to wake eight devices.
	queryTimeout = time.Minute
	// Exit codes of nvidia-smi that mean there is no device to use.
	exitNotFound = 6
	exitNoDriver = 9
)

// reported is a device in the output of `nvidia-smi -q -x`, which lists them by
// index. Unlike --query-gpu, that output has the minor number.
type reported struct {
	Name  string `xml:"product_name"`
	UUID  string `xml:"uuid"`
	Minor string `xml:"minor_number"`
	MIG   string `xml:"mig_mode>current_mig"`
}

// Discover lists the GPUs that CUDA_VISIBLE_DEVICES leaves to this process, with
// their multipliers (see [Multiplier]). Without nvidia-smi or its driver there are none.
func Discover(ctx context.Context, multipliers map[string]float64) ([]GPU, error) {
	if err := checkMultipliers(multipliers); err != nil {
		return nil, err
	}
	selection, restricted := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if restricted && strings.TrimSpace(selection) == "" {
		return nil, nil
	}
	devices, err := query(ctx)
	if err != nil {
		return nil, err
	}
	indexes := make([]int, len(devices))
	for i := range indexes {
		indexes[i] = i
	}
	if restricted {
		if indexes, err = visible(devices, selection); err != nil {
			return nil, err
		}
	}
	var gpus []GPU
	for _, index := range indexes {
		gpu, err := devices[index].describe(index, multipliers)
		if err != nil {
			return nil, err
		}
		gpus = append(gpus, gpu)
	}
	return gpus, nil
}

// query asks nvidia-smi for the machine's devices.
func query(ctx context.Context) ([]reported, error) {
	const fix = "check the driver, or set CUDA_VISIBLE_DEVICES to nothing to go without GPUs"
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(limited, "nvidia-smi", "-q", "-x")
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, fmt.Errorf("nvidia-smi did not answer in %v: %s", queryTimeout, fix)
	case errors.Is(err, exec.ErrNotFound), exited && (exit.ExitCode() == exitNotFound || exit.ExitCode() == exitNoDriver):
		return nil, nil
	case exited:
		return nil, fmt.Errorf("nvidia-smi failed (%w) with %.300q: %s", err, bytes.TrimSpace(append(output, exit.Stderr...)), fix)
	case err != nil:
		return nil, fmt.Errorf("run nvidia-smi: %w", err)
	}
	var log struct {
		XMLName xml.Name   `xml:"nvidia_smi_log"`
		Devices []reported `xml:"gpu"`
	}
	if err := xml.Unmarshal(output, &log); err != nil {
		return nil, fmt.Errorf("the output of `nvidia-smi -q -x` is not its usual XML: %w", err)
	}
	return log.Devices, nil
}

// visible applies CUDA_VISIBLE_DEVICES as CUDA does: it lists indexes or the
// beginnings of UUIDs, and ends at the first entry that names no one device.
func visible(devices []reported, selection string) (indexes []int, err error) {
	for entry := range strings.SplitSeq(selection, ",") {
		entry = strings.TrimSpace(entry)
		if strings.HasPrefix(entry, "MIG-") {
			return nil, fmt.Errorf("CUDA_VISIBLE_DEVICES names the MIG slice %q, and reprise can only meter whole GPUs", entry)
		}
		var named []int
		number, notNumber := strconv.Atoi(entry)
		for i, device := range devices {
			if notNumber == nil && number == i || strings.HasPrefix(entry, "GPU-") && strings.HasPrefix(device.UUID, entry) {
				named = append(named, i)
			}
		}
		if len(named) != 1 || slices.Contains(indexes, named[0]) {
			break
		}
		indexes = append(indexes, named[0])
	}
	return indexes, nil
}

// describe converts a device to a GPU, or says why it cannot be used.
func (r reported) describe(index int, multipliers map[string]float64) (GPU, error) {
	const leaveOut = "leave it out with CUDA_VISIBLE_DEVICES"
	gpu := GPU{Index: index, Name: strings.TrimSpace(r.Name), UUID: strings.TrimSpace(r.UUID)}
	var err error
	if gpu.Minor, err = strconv.Atoi(strings.TrimSpace(r.Minor)); err != nil || !strings.HasPrefix(gpu.UUID, "GPU-") {
		return gpu, fmt.Errorf("nvidia-smi gives GPU %d (%q) no minor number or no UUID, so it cannot be passed into a sandbox: %s",
			index, gpu.Name, leaveOut)
	}
	if strings.TrimSpace(r.MIG) == "Enabled" {
		return gpu, fmt.Errorf("GPU %d (%q) is split by MIG, and reprise can only meter whole GPUs: %s", index, gpu.Name, leaveOut)
	}
	gpu.Multiplier, err = Multiplier(gpu.Name, multipliers)
	return gpu, err
}
