package native

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
)

// imageRoot is the rootSource that shows an unpacked image.
func imageRoot(dir string) rootSource {
	return func([]string) (pid1.Root, []string, error) {
		root := pid1.Root{
			Mounts: []pid1.Mount{{Source: dir, Target: "/", Access: pid1.ThrowAway}},
			Entries: []pid1.Entry{
				{Path: "/tmp", Mode: unix.S_IFDIR | 0o1777},
				{Path: "/root", Mode: unix.S_IFDIR | 0o700},
				textFile("/etc/hosts", "127.0.0.1 localhost "+pid1.Hostname+"\n::1 localhost\n"),
			},
		}
		return root, []string{"PATH=" + searchPath, "HOME=/root"}, nil
	}
}

// supported returns an error if a spec asks for something that only a container engine provides.
func supported(spec sandbox.Spec) error {
	switch {
	case spec.Compose.File != "" || spec.Entrypoint:
		return errors.New("the native sandbox runs neither Compose nor an image's entry point; use --sandbox docker")
	case !sandbox.IsRoot(spec.User):
		return fmt.Errorf("the native sandbox has one user, root, and not %s; use --sandbox docker", spec.User)
	}
	return nil
}
