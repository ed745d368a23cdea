package gpu

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/gpu/gputest"
)

const (
	h100 = "NVIDIA H100 80GB HBM3"
	a100 = "NVIDIA A100-SXM4-80GB"
)

// standIn gives the test a machine with these GPUs, and returns their folder.
func standIn(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	if err := gputest.Install(dir, names...); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("REPRISE_DEV_DIR", dir)
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	if err := os.Unsetenv("CUDA_VISIBLE_DEVICES"); err != nil {
		t.Fatal(err)
	}
	return dir
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestDiscover(t *testing.T) {
	standIn(t, h100, a100)
	got, err := Discover(t.Context(), nil)
	want := []GPU{
		{Index: 0, Name: h100, UUID: gputest.UUID(0), Multiplier: 1, Minor: 1, Driver: gputest.Version},
		{Index: 1, Name: a100, UUID: gputest.UUID(1), Multiplier: 0.32, Minor: 0, Driver: gputest.Version},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestVisibleDevices(t *testing.T) {
	standIn(t, h100, h100, h100, "An Unknown Display Card")
	for selection, want := range map[string][]int{
		"": nil, "-1": nil, "NoDevFiles": nil, "7": nil, "GPU-000000a": nil,
		"2,1": {2, 1}, " 0, 2": {0, 2}, "0,2,-1,1": {0, 2}, "1,1": {1},
		gputest.UUID(2) + ",GPU-000000a0": {2, 0},
	} {
		t.Setenv("CUDA_VISIBLE_DEVICES", selection)
		gpus, err := Discover(t.Context(), nil)
		var got []int
		for _, gpu := range gpus {
			got = append(got, gpu.Index)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", selection, got, err, want)
		}
	}
	t.Setenv("CUDA_VISIBLE_DEVICES", "3")
	_, err := Discover(t.Context(), nil)
	wantError(t, err, "An Unknown Display Card", "[gpu_multipliers]", "reprise.toml")
	if gpus, err := Discover(t.Context(), map[string]float64{"display card": 0.01}); err != nil || gpus[0].Multiplier != 0.01 {
		t.Errorf("with an override: got %+v, %v", gpus, err)
	}

}

func TestDiscoverWhenNvidiaSMIIsUnwell(t *testing.T) {
	device := func(fields string) string {
		return "echo '<nvidia_smi_log><gpu><product_name>A100</product_name><uuid>GPU-1</uuid>" + fields + "</gpu></nvidia_smi_log>'"
	}
	for script, want := range map[string]string{
		"":                                   "",
		"echo No devices were found; exit 6": "",
		"exit 9":                             "",
		"echo version mismatch; exit 18":     "version mismatch",
		"echo 0, A100":                       "not its usual XML",
		"echo '<other/>'":                    "not its usual XML",
		device("<minor_number>N/A</minor_number>"):                                                      "no minor number",
		device("<minor_number>0</minor_number><mig_mode><current_mig>Enabled</current_mig></mig_mode>"): "MIG slices cannot be found",
	} {
		program := filepath.Join(standIn(t), "nvidia-smi")
		err := os.WriteFile(program, []byte("#!/bin/sh\n"+script), 0o755)
		if script == "" {
			err = os.Remove(program)
		}
		if err != nil {
			t.Fatal(err)
		}
		gpus, err := Discover(t.Context(), nil)
		if want != "" {
			wantError(t, err, want)
		} else if len(gpus) > 0 || err != nil {
			t.Errorf("%q: got %v, %v; want no GPUs and no error", script, gpus, err)
		}
	}
}

func TestMultiplier(t *testing.T) {
	for name, want := range map[string]float64{
		h100: 1, "NVIDIA H100 PCIe": 0.76, "NVIDIA H100 NVL": 0.84, "NVIDIA H200": 1, "NVIDIA GH200 480GB": 1,
		"NVIDIA B200": 2.27, "NVIDIA A100 80GB PCIe": 0.32, "NVIDIA A10": 0.13, "NVIDIA A10G": 0.13,
		"NVIDIA L4": 0.12, "NVIDIA L40": 0.18, "NVIDIA L40S": 0.37,
		"Tesla T4": 65 / 989.0, "Tesla V100-PCIE-32GB": 112 / 989.0, "NVIDIA GeForce RTX 4090": 165.2 / 989,
		"NVIDIA GeForce RTX 4090 Laptop GPU": 0, "NVIDIA RTX A1000": 0, "": 0,
	} {
		if got, err := Multiplier(name, nil); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v, %v; want %v", name, got, err, want)
		}
	}
	if got, _ := Multiplier(a100, map[string]float64{"a100": 0.5, "A100 80GB": 0.6, "a100-40gb": 0.4}); got != 0.6 {
		t.Errorf("got %v, want the most exact override", got)
	}
	_, err := Multiplier(a100, map[string]float64{"a100": 0.5, "sxm4": 0.6})
	wantError(t, err, `"a100" and "sxm4" both match`)
	for _, bad := range []map[string]float64{{"a100": 0}, {"a100": -1}, {"a100": math.NaN()}, {"a100": math.Inf(1)}, {"-": 1}} {
		_, err := Discover(t.Context(), bad)
		wantError(t, err, "number above 0")
	}
}
