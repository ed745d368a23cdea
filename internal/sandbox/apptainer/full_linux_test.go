//go:build integration && full

package apptainer

import (
	"os"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/sandbox/users/userstest"
)

func TestFullPackagesInstallUnderApptainer(t *testing.T) {
	if os.Geteuid() == 0 {
		userstest.AsUser(t, userstest.WithoutIDs)
		return
	}
	t.Setenv("REPRISE_CACHE", t.TempDir())
	userstest.Install(t, New(""), sandbox.Spec{Image: userstest.Unpack(t)})
}

func TestFullApptainerConformsWithSeveralUsers(t *testing.T) {
	if os.Geteuid() == 0 {
		userstest.AsUser(t, userstest.WithIDs)
		return
	}
	spec := userstest.SeveralUsers(t)
	sandboxtest.RunParallel(t, withUsers{onRoot{New(""), spec.Image}, spec.Owners})
	userstest.Install(t, New(""), spec)
}
