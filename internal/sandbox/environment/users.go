package environment

import (
	"context"
	"fmt"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
	"github.com/reprise-eval/reprise/internal/task"
)

// mpiSettings let Open MPI run as root, and with more ranks than cores. They also keep it from
// binding the ranks of every sandbox to the machine's first cores. Versions 4 and 5 have different names.
var mpiSettings = []string{
	"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
	"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
	"OMPI_MCA_hwloc_base_binding_policy=none", "PRTE_MCA_hwloc_default_binding_policy=none",
}

// needsUsers reports whether an environment has files or processes of users other than root.
func needsUsers(env task.Environment) bool {
	return env.Container || env.Compose != "" || !sandbox.IsRoot(env.User)
}

// checkUsers says why a backend without an engine cannot have several users on this machine.
func checkUsers() error {
	if err := users.Check(); err != nil {
		return fmt.Errorf("it has several users, which takes subordinate ids or a container engine, and %w", err)
	}
	return nil
}

// withUsers gives the spec of an unpacked image the users that an environment needs.
func withUsers(ctx context.Context, spec sandbox.Spec, env task.Environment) (_ sandbox.Spec, err error) {
	if !needsUsers(env) {
		spec.Env = sandbox.MergeEnv(mpiSettings, spec.Env)
		return spec, nil
	}
	spec.SeveralUsers = true
	if spec.Owners, err = users.Layer(ctx, spec.Image); err != nil {
		return spec, fmt.Errorf("give the image's files their owners: %w", err)
	}
	return spec, nil
}
