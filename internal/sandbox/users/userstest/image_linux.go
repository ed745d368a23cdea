package userstest

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/oci"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

// solverLayer adds the user solver, who is also in the group lab, and files of several owners.
func solverLayer(t *testing.T, image string) *bytes.Buffer {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	add := func(name string, uid, gid int, mode int64, content string) {
		check(t, archive.WriteHeader(&tar.Header{Name: name, Uid: uid, Gid: gid, Mode: mode, Size: int64(len(content))}))
		_, _ = archive.Write([]byte(content))
	}
	for name, lines := range map[string]string{
		"etc/passwd": "solver:x:1001:1001::/home/solver:/bin/bash\nadmin:x:1002:1002::/tmp:/bin/bash\n",
		"etc/group":  "solver:x:1001:\nlab:x:2000:solver\n",
		"etc/shadow": "solver:!:1::::::\nadmin:!:1::::::\n",
	} {
		text, err := os.ReadFile(filepath.Join(image, name))
		check(t, err)
		mode := int64(0o644)
		if name == "etc/shadow" {
			mode = 0o600
		}
		add(name, 0, 0, mode, string(text)+lines)
	}
	add("etc/sudoers.d/admin", 0, 0, 0o440, "admin ALL=(ALL) NOPASSWD: ALL\n")
	add("home/solver/", 1001, 1001, 0o750, "")
	add("home/solver/notes", 1001, 2000, 0o460, "notes\n")
	add("home/solver/foreign", 1<<31+5, 0, 0o644, "")
	check(t, archive.Close())
	return &layer
}

// Unpack unpacks the test image with the solverLayer.
func Unpack(t *testing.T) string {
	image := filepath.Join(t.TempDir(), "root")
	tree, err := oci.OpenRootTree(image)
	check(t, err)
	defer func() { check(t, tree.Close()) }()
	base, err := oci.OpenTar(Image(t))
	check(t, err)
	defer func() { check(t, base.Close()) }()
	check(t, tree.Apply(base))
	check(t, tree.Apply(solverLayer(t, image)))
	check(t, tree.SaveOwners())
	return image
}

// SeveralUsers returns the spec of a sandbox with several users in the test image. It moves the cache to a new folder.
func SeveralUsers(t *testing.T) sandbox.Spec {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	image := Unpack(t)
	layer, err := users.Layer(t.Context(), image)
	check(t, err)
	return sandbox.Spec{Image: image, Owners: layer, SeveralUsers: true}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
