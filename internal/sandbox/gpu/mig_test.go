package gpu

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// splitMachine has an A100 that MIG has split in two, and a whole one.
var splitMachine = map[string]string{
	"nvidia-smi": `#!/bin/sh
if [ "$1" = -L ]; then
	echo 'GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-a)
  MIG 3g.20gb     Device  0: (UUID: MIG-large)
  MIG 1c.2g.10gb  Device  1: (UUID: MIG-small)
GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-b)'
	exit
fi
echo '<nvidia_smi_log><gpu><product_name>NVIDIA A100-SXM4-40GB</product_name><uuid>GPU-a</uuid><minor_number>1</minor_number>
<mig_mode><current_mig>Enabled</current_mig></mig_mode><mig_devices>
<mig_device><index>0</index><gpu_instance_id>2</gpu_instance_id><compute_instance_id>0</compute_instance_id></mig_device>
<mig_device><index>1</index><gpu_instance_id>3</gpu_instance_id><compute_instance_id>1</compute_instance_id></mig_device>
</mig_devices></gpu><gpu><product_name>NVIDIA A100-SXM4-40GB</product_name><uuid>GPU-b</uuid><minor_number>0</minor_number>
<mig_devices>None</mig_devices></gpu></nvidia_smi_log>'`,
	"mig-minors": "config 1\nmonitor 2\ngpu0/gi2/access 21\ngpu1/gi2/access 156\ngpu1/gi2/ci0/access 157\n" +
		"gpu1/gi3/access 165\ngpu1/gi3/ci0/access 166\ngpu1/gi3/ci1/access 167\n",
}

func TestSlicesAreLeasedAndChargedByTheirShare(t *testing.T) {
	dir := standIn(t)
	for name, content := range splitMachine {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	pool := discovered(t)
	if len(pool.gpus) != 3 || math.Abs(rateOf(pool.gpus)-0.32*(3.0/7+1.0/7+1)) > 1e-9 {
		t.Fatalf("got %+v", pool.gpus)
	}
	wantError(t, pool.Check(Request{GPUs: 2}), "needs 2 GPUs")
	for kind, want := range map[string]string{"A100": "GPU-b", "A100 MIG 3g.20gb": "MIG-large"} {
		if got := pool.suitable(Request{GPUs: 1, Types: []string{kind}}); len(got) != 1 || got[0].UUID != want {
			t.Errorf("%s: got %+v, want %s", kind, got, want)
		}
	}

	t.Setenv("CUDA_VISIBLE_DEVICES", "MIG-small")
	devices := discovered(t).Describe().Devices
	want := []string{dir + "/nvidia1", dir + "/nvidia-caps/nvidia-cap165", dir + "/nvidia-caps/nvidia-cap167"}
	if !slices.Equal(devices.Nodes[2:], want) || devices.Env[0] != "CUDA_VISIBLE_DEVICES=MIG-small" {
		t.Errorf("got %+v", devices)
	}
}
