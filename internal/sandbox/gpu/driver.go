package gpu

import (
	"debug/elf"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// Where a sandbox is shown the driver's files.
const (
	libraryDir = "/opt/reprise/nvidia/lib"
	toolDir    = "/opt/reprise/nvidia/bin"
)

// cudaLibrary is the driver's library that every CUDA program loads.
const cudaLibrary = "libcuda.so.1"

var (
	// driverLibraries are the beginnings of the names of the libraries that come with NVIDIA's kernel driver.
	driverLibraries = []string{
		"libcuda.so", "libcudadebugger.so", "libnvidia-", "libnvcuvid.so", "libnvoptix.so", "libvdpau_nvidia.so",
		"libEGL_nvidia.so", "libGLX_nvidia.so", "libGLESv1_CM_nvidia.so", "libGLESv2_nvidia.so",
	}
	driverTools = []string{"nvidia-smi", "nvidia-debugdump", "nvidia-cuda-mps-control", "nvidia-cuda-mps-server"}
)

// findDriver returns the mounts that show a sandbox the libraries and tools of the driver with that version.
//
// Like NVIDIA's container toolkit, it looks in the linker's cache, and takes the libraries whose real names end in the
// version. That leaves out CUDA's stubs, and what an earlier driver left. Some clusters use LD_LIBRARY_PATH instead of the cache.
func findDriver(version string) (mounts []sandbox.Mount) {
	add := func(source, target string) {
		if !slices.ContainsFunc(mounts, func(m sandbox.Mount) bool { return m.Target == target }) {
			mounts = append(mounts, sandbox.Mount{Source: source, Target: target, ReadOnly: true})
		}
	}
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), cachedDriverFolders()) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if !isDriverLibrary(entry.Name()) {
				continue
			}
			file, err := realPath(filepath.Join(dir, entry.Name()))
			if err != nil || !strings.HasSuffix(file, ".so."+version) {
				continue
			}
			soname := sonameOf(file)
			if soname != "" {
				add(file, path.Join(libraryDir, soname))
			}
			if soname == cudaLibrary { // Linking with -lcuda, as Triton does, needs this name.
				add(file, path.Join(libraryDir, "libcuda.so"))
			}
		}
	}
	for _, tool := range driverTools {
		file, err := exec.LookPath(tool)
		if err == nil {
			file, err = realPath(file)
		}
		if err == nil {
			add(file, path.Join(toolDir, tool))
		}
	}
	return mounts
}

func isDriverLibrary(name string) bool {
	return slices.ContainsFunc(driverLibraries, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// cachedDriverFolders lists the folders in which the linker's cache knows of a driver's library.
func cachedDriverFolders() (dirs []string) {
	ldconfig, err := exec.LookPath("ldconfig")
	if err != nil {
		ldconfig = "/sbin/ldconfig" // An ordinary user's PATH often lacks /sbin.
	}
	listing, _ := exec.Command(ldconfig, "-p").Output()
	for line := range strings.Lines(string(listing)) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), " => ")
		if dir := filepath.Dir(file); isDriverLibrary(name) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// sonameOf returns the name by which programs ask for a library, or "" if it is not a library for this processor.
func sonameOf(file string) string {
	library, err := elf.Open(file)
	if err != nil {
		return ""
	}
	defer library.Close()
	ours := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]
	if library.Machine != ours {
		return ""
	}
	names, _ := library.DynString(elf.DT_SONAME)
	if len(names) == 0 {
		return filepath.Base(file)
	}
	return path.Base(names[0])
}
