package docker

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
)

func (b *box) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	s, cmd := b.complete(cmd)
	if s == nil {
		return guest.Refuse(cmd, "there is no service "+cmd.Service)
	}
	return s.Exec(ctx, cmd)
}

// complete finds a command's service, and fills in that one's defaults.
func (b *box) complete(cmd sandbox.Command) (*service, sandbox.Command) {
	s := b.main
	if cmd.InSidecar() {
		s = b.sidecars[cmd.Service]
		if s == nil {
			return nil, cmd
		}
		// A sidecar has another loopback, so the variables that lead to the gateway would mislead it.
		b.mu.Lock()
		cmd.Env = slices.DeleteFunc(slices.Clone(cmd.Env), func(variable string) bool {
			return slices.ContainsFunc(b.ports, func(port string) bool { return strings.Contains(variable, "//"+port) })
		})
		b.mu.Unlock()
	} else {
		cmd.Env = sandbox.MergeEnv(b.spec.Env, b.spec.Devices.Env, cmd.Env)
		for i, variable := range cmd.Env {
			if len(b.sidecars) > 0 && strings.HasPrefix(strings.ToLower(variable), "no_proxy=") {
				cmd.Env[i] += "," + strings.Join(slices.Sorted(maps.Keys(b.sidecars)), ",")
			}
		}
	}
	cmd.User = cmp.Or(cmd.User, s.user)
	if !path.IsAbs(cmd.Dir) {
		cmd.Dir = path.Join("/", s.dir, cmd.Dir)
	}
	return s, cmd
}
