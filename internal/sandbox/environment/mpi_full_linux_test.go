//go:build integration && full

package environment

import (
	"io"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/task"
)

// Open MPI runs as root, with more ranks than cores, and leaves each rank on the sandbox's one core.
func TestFullOpenMPIRuns(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	for _, version := range []string{"4", "5"} {
		dir := sandboxtest.Folder(t, map[string]string{
			"environment.yml": "channels: [conda-forge]\ndependencies: [openmpi=" + version + "]\n",
		})
		env := task.Environment{Recipe: dir + "/environment.yml", Resources: task.Resources{CPUs: 1}}
		ready, err := New(Settings{Sandbox: native.Name}, io.Discard).Provide(t.Context(), env)
		must(t, err)
		box := sandboxtest.Start(t, ready.Backend, ready.Spec)
		box.Want(`mpirun -n $(($(getconf _NPROCESSORS_CONF) + 1)) true`, "")
		box.Want(`{ grep Cpus_allowed_list /proc/self/status; mpirun -n 2 grep Cpus_allowed_list /proc/self/status; `+
			`} | uniq -c | awk '{print $1}'`, "3")
	}
}
