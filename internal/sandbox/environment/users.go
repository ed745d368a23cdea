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

// explainUsers says why a backend without an engine needs what it lacks, if err is not nil.
func explainUsers(err error) error {
	if err != nil {
		return fmt.Errorf("it has several users, which takes subordinate ids or a container engine, and %w", err)
	}
	return nil
}

// unpackedWithUsers is unpacked, with the users that the environment needs.
func (l *Local) unpackedWithUsers(ctx context.Context, backend sandbox.Backend, env task.Environment) (Ready, string, error) {
	ready, searchPath, err := l.unpacked(ctx, backend, env)
	if err != nil {
		return Ready{}, "", err
	}
	if !needsUsers(env) {
		ready.Spec.Env = sandbox.MergeEnv(mpiSettings, ready.Spec.Env)
		return ready, searchPath, nil
	}
	ready.Spec.SeveralUsers = true
	if ready.Spec.Owners, err = users.Layer(ctx, ready.Spec.Image); err != nil {
		return Ready{}, "", fmt.Errorf("give the image's files their owners: %w", err)
	}
	return ready, searchPath, nil
}
