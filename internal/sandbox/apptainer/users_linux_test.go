//go:build integration

package apptainer

import (
	"context"
	"os"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/sandbox/users/userstest"
)

// withUsers is a backend whose sandboxes all have several users.
type withUsers struct {
	onRoot
	owners string
}

func (b withUsers) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	spec.SeveralUsers = true
	spec.Owners = b.owners
	return b.onRoot.Start(ctx, spec)
}

func TestIntegrationApptainerWithSeveralUsers(t *testing.T) {
	if os.Geteuid() == 0 {
		if CheckUsers() == nil {
			t.Error("root was not refused")
		}
		userstest.AsUser(t, userstest.WithIDs)
		return
	}
	spec := userstest.SeveralUsers(t)
	backend := withUsers{onRoot{New(""), spec.Image}, spec.Owners}
	userstest.Run(t, backend)
	t.Run("Orphan", func(t *testing.T) {
		userstest.Orphan(t, backend, func(s sandbox.Sandbox) {
			_ = s.(*box).first.conn.Close()
			<-s.(*box).first.ended
		})
	})
	t.Run("Capabilities", func(t *testing.T) {
		sandboxtest.Start(t, backend, sandbox.Spec{}).Want(`grep -E 'Cap(Eff|Bnd)' /proc/self/status | cut -f2 | uniq`, "00000000000425fb")
	})
}
