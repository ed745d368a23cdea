//go:build integration && full

package native

import (
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/users/userstest"
)

func TestFullPackagesInstallWithOneUser(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	userstest.Install(t, New(), sandbox.Spec{Image: userstest.Unpack(t)})
	userstest.AsUser(t, userstest.WithoutIDs)
}

func TestFullPackagesInstallWithSeveralUsers(t *testing.T) {
	userstest.Install(t, New(), userstest.SeveralUsers(t))
	userstest.AsUser(t, userstest.WithIDs)
}
