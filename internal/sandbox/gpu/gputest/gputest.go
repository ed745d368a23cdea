// Package gputest stands in for GPUs on machines that have none.
package gputest

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Version is the stand-in driver's.
const Version = "999.10.01"

// UUID is the UUID of the stand-in with this index.
func UUID(index int) string { return fmt.Sprintf("GPU-%08x-0000-4000-8000-000000000000", 0xa0+index) }

// Install writes into dir an nvidia-smi that reports one GPU for each name, and
// their device files. Put dir on PATH and in REPRISE_DEV_DIR to use them.
//
// Each nvidiaN is a plain file that holds its GPU's UUID. As on some real
// machines, the minor numbers run the other way from the indexes.
func Install(dir string, names ...string) error {
	files := map[string]string{"nvidiactl": "", "nvidia-uvm": ""}
	var devices, listing strings.Builder
	for index, name := range names {
		minor := len(names) - 1 - index
		files[fmt.Sprint("nvidia", minor)] = UUID(index) + "\n"
		fmt.Fprintf(&devices,
			"<gpu id=\"00000000:%02X:00.0\"><product_name>%s</product_name><mig_mode><current_mig>N/A</current_mig></mig_mode>"+
				"<uuid>%s</uuid><minor_number>%d</minor_number></gpu>\n", index+1, name, UUID(index), minor)
		fmt.Fprintf(&listing, "[ ! -e '%s/nvidia%d' ] || echo 'GPU %d: %s (UUID: %s)'\n", dir, minor, index, name, UUID(index))
	}
	files["nvidia-smi"] = `#!/bin/sh
if [ "$*" = -L ]; then
` + listing.String() + `exit
fi
[ "$*" = "-q -x" ] || exit 2
echo '<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
<driver_version>` + Version + `</driver_version>
` + devices.String() + "</nvidia_smi_log>'\n"
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755); err != nil {
			return err
		}
	}
	return nil
}

//go:embed testdata/cuda.c
var cudaSource string

// CompileDriver builds a libcuda in libraryDir, with the C compiler. It sees the device files in devDir that it can open.
// Put libraryDir on LD_LIBRARY_PATH to use it.
func CompileDriver(libraryDir, devDir string) error {
	file := "libcuda.so." + Version
	cc := exec.Command("cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", fmt.Sprintf("-DDEV=%q", devDir), "-o", file, "-x", "c", "-")
	cc.Dir = libraryDir
	cc.Stdin = strings.NewReader(cudaSource)
	if output, err := cc.CombinedOutput(); err != nil {
		return fmt.Errorf("compiling the stand-in driver: %w: %s", err, output)
	}
	return os.Symlink(file, filepath.Join(libraryDir, "libcuda.so.1"))
}
