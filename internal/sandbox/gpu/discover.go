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

// A report is the output of `nvidia-smi -q -x`. Unlike that of --query-gpu, it has the minor numbers.
type report struct {
	XMLName xml.Name `xml:"nvidia_smi_log"`
	Driver  string   `xml:"driver_version"`
	// Devices are in the order of their indexes.
	Devices []reported `xml:"gpu"`
}

type reported struct {
	Name   string          `xml:"product_name"`
	UUID   string          `xml:"uuid"`
	Minor  string          `xml:"minor_number"`
	MIG    string          `xml:"mig_mode>current_mig"`
	Slices []reportedSlice `xml:"mig_devices>mig_device"`
}

func (r reported) isSplit() bool { return strings.TrimSpace(r.MIG) == "Enabled" }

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
	report, err := query(ctx)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.TrimSpace(selection), "MIG-") {
		return report.namedSlices(ctx, selection, multipliers)
	}
	indexes := make([]int, len(report.Devices))
	for i := range indexes {
		indexes[i] = i
	}
	if restricted {
		indexes = visible(report.Devices, selection)
	}
	var gpus []GPU
	for _, index := range indexes {
		usable, err := report.usable(ctx, index, multipliers)
		if err != nil {
			return nil, err
		}
		gpus = append(gpus, usable...)
	}
	return gpus, nil
}

// namedSlices returns the MIG slices whose UUIDs a value of CUDA_VISIBLE_DEVICES lists.
func (r report) namedSlices(ctx context.Context, selection string, multipliers map[string]float64) (gpus []GPU, err error) {
	names := strings.Split(strings.ReplaceAll(selection, " ", ""), ",")
	for index, device := range r.Devices {
		if !device.isSplit() {
			continue
		}
		parts, err := r.usable(ctx, index, multipliers)
		if err != nil {
			return nil, err
		}
		gpus = append(gpus, slices.DeleteFunc(parts, func(part GPU) bool { return !slices.Contains(names, part.UUID) })...)
	}
	return gpus, nil
}

// query asks nvidia-smi for the machine's devices.
func query(ctx context.Context) (r report, err error) {
	const fix = "check the driver, or set CUDA_VISIBLE_DEVICES to nothing to go without GPUs"
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(limited, "nvidia-smi", "-q", "-x")
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return r, ctx.Err()
	case limited.Err() != nil:
		return r, fmt.Errorf("nvidia-smi did not answer in %v: %s", queryTimeout, fix)
	case errors.Is(err, exec.ErrNotFound), exited && (exit.ExitCode() == exitNotFound || exit.ExitCode() == exitNoDriver):
		return r, nil
	case exited:
		return r, fmt.Errorf("nvidia-smi failed (%w) with %.300q: %s", err, bytes.TrimSpace(append(output, exit.Stderr...)), fix)
	case err != nil:
		return r, fmt.Errorf("run nvidia-smi: %w", err)
	}
	if err := xml.Unmarshal(output, &r); err != nil {
		return r, fmt.Errorf("the output of `nvidia-smi -q -x` is not its usual XML: %w", err)
	}
	return r, nil
}

// visible applies CUDA_VISIBLE_DEVICES as CUDA does: it lists indexes or the
// beginnings of UUIDs, and ends at the first entry that names no one device.
func visible(devices []reported, selection string) (indexes []int) {
	for entry := range strings.SplitSeq(selection, ",") {
		entry = strings.TrimSpace(entry)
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
	return indexes
}

// usable returns the device with that index, or its slices if MIG has split it, or says why it cannot be used.
func (r report) usable(ctx context.Context, index int, multipliers map[string]float64) (gpus []GPU, err error) {
	device := r.Devices[index]
	gpu := GPU{
		Index:  index,
		Name:   strings.TrimSpace(device.Name),
		UUID:   strings.TrimSpace(device.UUID),
		Driver: strings.TrimSpace(r.Driver),
	}
	if gpu.Minor, err = strconv.Atoi(strings.TrimSpace(device.Minor)); err != nil || !strings.HasPrefix(gpu.UUID, "GPU-") {
		return nil, fmt.Errorf("nvidia-smi gives GPU %d (%q) no minor number or no UUID, so it cannot be passed into a sandbox: "+
			"leave it out with CUDA_VISIBLE_DEVICES", index, gpu.Name)
	}
	if gpu.Multiplier, err = Multiplier(gpu.Name, multipliers); err != nil {
		return nil, err
	}
	if device.isSplit() {
		return slicesOf(ctx, gpu, device.Slices)
	}
	return []GPU{gpu}, nil
}
