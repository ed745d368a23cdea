package apptainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/binds"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
	"github.com/reprise-eval/reprise/internal/sandbox/native"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// setpriv is the image's program that changes users. No PATH finds it, since another user might add to that.
const setpriv = "/usr/bin/setpriv"

// CheckUsers says why this user's containers cannot have several users.
func CheckUsers() error {
	if os.Geteuid() == 0 {
		return errors.New("root's users would be the host's own under Apptainer (use --sandbox native, or run as an ordinary user)")
	}
	return users.Check()
}

// prepareUsers checks that the spec's users can be had, and readies the writable mounts for them.
func (s *box) prepareUsers() error {
	if err := cmp.Or(CheckUsers(), native.CheckCapabilities(s.spec.Capabilities)); err != nil {
		return err
	}
	if _, err := os.Lstat(s.spec.Image + setpriv); err != nil {
		return fmt.Errorf("several users need %s (util-linux) in the image; install it, or use --sandbox native", setpriv)
	}
	for _, source := range s.writableSources(nil) {
		if err := users.TakeOwnGroup(source); err != nil {
			return err
		}
	}
	return nil
}

// execAsUser is Exec in a container with several users.
func (s *box) execAsUser(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	if cmd.InSidecar() {
		return guest.Refuse(cmd, "this sandbox has no other services")
	}
	root, err := unix.Open(s.first.path("root"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil || s.main.Link.IsGone() {
		pid1.CloseAll(root)
		return sandbox.Exit{}, cmp.Or(ctx.Err(), guest.Lost(guest.ErrGone))
	}
	account, err := pid1.FindAccount(root, cmp.Or(cmd.User, s.spec.User))
	pid1.CloseAll(root)
	if err != nil {
		return guest.Refuse(cmd, err.Error())
	}
	if ids, _ := users.Own(); !ids.Has(int(account.UID), int(account.GID)) {
		return guest.Refuse(cmd, "the sandbox does not have that many ids")
	}
	var groups []string
	for _, id := range account.Groups {
		groups = append(groups, strconv.Itoa(int(id)))
	}
	cmd.User = fmt.Sprintf("%d:%d:%s", account.UID, account.GID, strings.Join(groups, ","))
	cmd.Env = sandbox.MergeEnv([]string{"HOME=" + account.Home}, s.spec.Env, s.spec.Devices.Env, cmd.Env)
	if !strings.HasPrefix(cmd.Dir, "/") {
		cmd.Dir = path.Join("/", s.spec.Workdir, cmd.Dir)
	}
	return s.main.Exec(ctx, cmd)
}

// asUser returns a request that runs as its user, if execAsUser has made that UID:GID:GROUPS.
func asUser(r guest.Request) guest.Request {
	ids := strings.Split(r.User, ":")
	if len(ids) != 3 {
		return r
	}
	r.Args = append([]string{setpriv, "--reuid", ids[0], "--regid", ids[1], "--groups", ids[2]}, r.Args...)
	if r.Stdin { // the pipe or terminal can be opened again only by its owner
		r.Args = slices.Concat(guest.Bash, []string{"-c", `/bin/chown "$0" /dev/stdin; exec "$@"`, ids[0]}, r.Args)
	}
	return r
}

// writable returns the spec's writable mounts.
func (s *box) writable() []sandbox.Mount {
	return slices.DeleteFunc(slices.Clone(s.spec.Mounts), func(m sandbox.Mount) bool { return m.ReadOnly })
}

// share lets the host's user, who is root's group, read and remove what other users left in the writable mounts.
func (s *box) share() error {
	for _, m := range s.writable() {
		const script = `find %s -xdev ! -user 0 -exec chgrp -h 0 {} + ! -type l -exec chmod g+rwX {} +`
		if _, err := s.main.Ask(fmt.Sprintf(script, guest.Quote(m.Target))); err != nil {
			return err
		}
	}
	return nil
}

// writableSources returns the real paths behind the writable mounts, except the given ones.
func (s *box) writableSources(except []sandbox.Mount) (paths []string) {
	for _, m := range s.writable() {
		source, err := binds.RealPath(m.Source)
		if err == nil && !slices.Contains(except, m) {
			paths = append(paths, source)
		}
	}
	return paths
}

// handBack makes the host's user the owner of what is in the writable mounts, except those that are kept. The container has ended.
func (s *box) handBack(kept []sandbox.Mount) error {
	paths := s.writableSources(kept)
	if s.who != asSeveralUsers || len(paths) == 0 {
		return nil
	}
	return users.HandBack(paths...)
}
