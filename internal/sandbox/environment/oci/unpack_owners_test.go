package oci

import (
	"archive/tar"
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

func TestOwnersFollowTheLayers(t *testing.T) {
	root := filepath.Join(t.TempDir(), "root")
	tree, err := OpenTree(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, headers := range [][]tar.Header{
		{
			{Name: "usr/bin/su", Mode: 0o4755},
			{Name: "bin", Typeflag: tar.TypeSymlink, Linkname: "usr/bin"},
			{Name: "bin/same", Typeflag: tar.TypeLink, Linkname: "bin/su"},
			{Name: "home/", Mode: 0o555, Uid: 7, Gid: 8},
			{Name: "replaced", Mode: 0o644, Uid: 7},
			{Name: "removed/", Mode: 0o755, Uid: 7},
			{Name: "removed/old", Mode: 0o644, Uid: 7},
		},
		{{Name: "replaced", Mode: 0o644}, {Name: ".wh.removed"}, {Name: "removed/new", Mode: 0o644}},
	} {
		var layer bytes.Buffer
		archive := tar.NewWriter(&layer)
		for _, header := range headers {
			err = errors.Join(err, archive.WriteHeader(&header))
		}
		err = errors.Join(err, archive.Close(), tree.Apply(&layer))
	}
	if err := errors.Join(err, tree.SaveOwners(), tree.Close()); err != nil {
		t.Fatal(err)
	}
	want := []users.Owner{
		{Path: "home", UID: 7, GID: 8, Mode: 0o555},
		{Path: "usr/bin/same", Mode: 0o4755},
		{Path: "usr/bin/su", Mode: 0o4755},
	}
	if got, err := users.ReadList(users.ListBeside(root)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
