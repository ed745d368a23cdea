package native

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// imageRoot is the rootSource that shows a spec's unpacked image.
func imageRoot(spec sandbox.Spec) rootSource {
	return func([]string) (pid1.Root, []string, error) {
		env := []string{"PATH=" + searchPath}
		if !spec.SeveralUsers { // each of whom would have a HOME
			env = append(env, "HOME=/root")
		}
		root, err := ImageRoot(spec)
		return root, env, err
	}
}

// ImageRoot describes the root of a sandbox in a spec's unpacked image.
func ImageRoot(spec sandbox.Spec) (pid1.Root, error) {
	root := pid1.Root{
		Mounts: []pid1.Mount{{Source: spec.Image, Target: "/", Access: pid1.ThrowAway}},
		Entries: []pid1.Entry{
			{Path: "/tmp", Mode: unix.S_IFDIR | 0o1777},
			{Path: "/root", Mode: unix.S_IFDIR | 0o700},
			textFile("/etc/hosts", "127.0.0.1 localhost "+pid1.Hostname+"\n::1 localhost\n"),
		},
	}
	if spec.SeveralUsers {
		err := addOwners(&root, spec.Owners)
		return root, err
	}
	for _, file := range users.StandIns(spec.Image) {
		root.Entries = append(root.Entries, pid1.Entry{Path: file.Path, Mode: unix.S_IFREG | file.Mode, Content: file.Content})
	}
	return root, nil
}

// addOwners lays a users.Layer, if there is one, over the image.
func addOwners(root *pid1.Root, layer string) error {
	if layer == "" {
		return nil
	}
	owners, err := users.ReadList(users.ListBeside(layer))
	for _, owner := range owners {
		root.Owners = append(root.Owners, pid1.Owner(owner))
	}
	root.Mounts = slices.Insert(root.Mounts, 0, pid1.Mount{Source: layer, Target: "/", Access: pid1.Layer})
	return err
}

// supported returns an error if a spec asks for something that the native sandbox cannot provide.
func supported(spec sandbox.Spec) error {
	isOverlay := func(m sandbox.Mount) bool { return m.Overlay && !m.ReadOnly }
	switch {
	case spec.Compose.File != "" || spec.Entrypoint:
		return errors.New("the native sandbox runs neither Compose nor an image's entry point; use --sandbox docker")
	case !spec.SeveralUsers && !sandbox.IsRoot(spec.User):
		return fmt.Errorf("this native sandbox has one user, root, and not %s; use --sandbox docker", spec.User)
	case spec.SeveralUsers && spec.Image == "":
		return errors.New("the native sandbox has several users only in an image; pass --image")
	case spec.SeveralUsers && slices.ContainsFunc(spec.Mounts, isOverlay):
		return errors.New("a native sandbox with several users takes no overlay as a mount")
	case !spec.SeveralUsers && len(spec.Capabilities) > 0:
		return errors.New("a native sandbox with one user takes no more capabilities")
	}
	return CheckCapabilities(spec.Capabilities)
}
