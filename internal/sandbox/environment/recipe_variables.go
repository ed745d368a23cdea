package environment

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task"
)

// activatedFile, in a built environment's cache entry, has the variables that activating it set, between NULs.
const activatedFile = "activated"

const maxVariableBytes = 1 << 20

// printedVariables keeps what an activation prints, byte for byte, until that is over the limit.
type printedVariables []byte

func (v *printedVariables) Write(p []byte) (int, error) {
	if len(*v) <= maxVariableBytes {
		*v = append(*v, p...)
	}
	return len(p), nil
}

// activation prints the variables before and after the prefix is activated, with an empty one between.
// Packages' scripts are not written for `bash -e`, and some of them print to standard output.
func (r *recipe) activation(variables, log io.Writer) sandbox.Command {
	script := "env -0; printf '\\0'\n{\n" + r.activate + "\n} >&2\nenv -0"
	return sandbox.Command{Args: []string{"bash", "-c", script}, Stdout: variables, Stderr: log}
}

// changed returns what an activation set. That leaves out the build's own proxy and indexes.
func (v *printedVariables) changed() ([]string, error) {
	if len(*v) > maxVariableBytes {
		return nil, fmt.Errorf("activating it set more than %d bytes of variables", maxVariableBytes)
	}
	first, second, _ := strings.Cut(string(*v), "\x00\x00")
	before, after := variablesIn(first), variablesIn(second)
	if len(after) == 0 {
		return nil, fmt.Errorf("a script in %s/etc/conda/activate.d ended the shell that was activating it", prefix)
	}
	return slices.DeleteFunc(after, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(before, variable) || slices.Contains([]string{"_", "PS1", "PWD", "OLDPWD", "SHLVL"}, name)
	}), nil
}

func variablesIn(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// cudaOverride tells conda which CUDA the driver has. A build has no GPU, so conda would otherwise choose builds for the CPU.
func cudaOverride(env task.Environment) string {
	const name = "CONDA_OVERRIDE_CUDA"
	version := cmp.Or(os.Getenv(name), task.CUDAVersion)
	for _, variable := range env.Env {
		if own, ok := strings.CutPrefix(variable, name+"="); ok {
			version = own
		}
	}
	return name + "=" + version
}

// threadLimit tells OpenMP, OpenBLAS and MKL of a limit on CPUs. They cannot see a time quota, and would start a thread for each core.
func threadLimit(cpus float64) []string {
	if cpus <= 0 {
		return nil
	}
	return []string{fmt.Sprintf("OMP_NUM_THREADS=%.0f", math.Ceil(cpus))}
}
