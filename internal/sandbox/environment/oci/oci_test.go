package oci

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"pgregory.net/rapid"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// archive makes a layer of members written as "folder/", "file=content", "link->target" or "hard=>target".
func archive(members ...string) *bytes.Buffer {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, member := range members {
		name, content, _ := strings.Cut(member, "=")
		header := tar.Header{Name: name, Mode: 0o4444, Size: int64(len(content))}
		if from, to, ok := strings.Cut(member, "->"); ok {
			header = tar.Header{Name: from, Linkname: to, Typeflag: tar.TypeSymlink}
			content = ""
		} else if from, to, ok := strings.Cut(member, "=>"); ok {
			header, content = tar.Header{Name: from, Linkname: to, Typeflag: tar.TypeLink}, ""
		} else if strings.HasSuffix(name, "/") {
			header.Typeflag = tar.TypeDir
		}
		_ = w.WriteHeader(&header)
		_, _ = io.WriteString(w, content)
	}
	_ = w.Close()
	return &buffer
}

// listing is a tree's files and links in archive's notation.
func listing(t testing.TB, dir string) string {
	found := map[string]bool{}
	must(t, filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(file, dir+"/")
		if link, notLink := os.Readlink(file); notLink == nil {
			found[name+"->"+link] = true
		} else if content, notFile := os.ReadFile(file); notFile == nil {
			if info, _ := entry.Info(); info.Mode() != 0o644 {
				t.Errorf("%s has the mode %v", name, info.Mode())
			}
			found[name+"="+string(content)] = true
		}
		return err
	}))
	return strings.Join(slices.Sorted(maps.Keys(found)), " ")
}

func TestLayers(t *testing.T) {
	for want, layers := range map[string][]string{
		"a/new=2 b=1":                 {"a/ a/old=1 a/deep/old=1 b=1", "a/new=2 a/.wh..wh..opq"},
		"c=1":                         {"a/x=1 b=1 c=1", ".wh.a .wh.b .wh.absent"},
		"a=2":                         {"a=1", "a=2 .wh.a"},
		"a=file b/x=2":                {"a/x=1 b=file", "a=file b/ b/x=2"},
		"lib->/usr/lib usr/lib/x=2":   {"usr/lib/ lib->/usr/lib", "lib/x=2"},
		"up->../../.. x=2":            {"up->../../..", "up/x=2"},
		"a=2 b=1":                     {"a=1 b=>a", "a=2"},
		"link=2 target=1":             {"target=1 link->target", "link=2"},
		"a/x=2 b/y=1":                 {"b/ a->b a/y=1", "a/ a/x=2"},
		"etc/passwd=ours root=inside": {"/etc/passwd=ours ./root=inside"},
	} {
		dir := filepath.Join(t.TempDir(), "root")
		tree, err := OpenTree(dir)
		must(t, err)
		for _, layer := range layers {
			must(t, tree.Apply(archive(strings.Fields(layer)...)))
		}
		if got := listing(t, dir); got != want || tree.Close() != nil {
			t.Errorf("%q gave %q, want %q", layers, got, want)
		}
	}
}

func TestNoArchiveReachesOutside(t *testing.T) {
	parent := t.TempDir()
	must(t, os.WriteFile(filepath.Join(parent, "canary"), []byte("safe"), 0o644))
	name := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "..", "canary", parent, ".wh.canary", ".wh...", opaque}), 1, 3),
		func(parts []string) string { return strings.Join(parts, "/") })
	member := rapid.Custom(func(t *rapid.T) string {
		kind := rapid.SampledFrom([]string{"=", "->", "=>"}).Draw(t, "kind")
		return name.Draw(t, "name") + kind + name.Draw(t, "target")
	})
	rapid.Check(t, func(r *rapid.T) {
		dir := filepath.Join(parent, "root")
		tree, err := OpenTree(dir)
		must(t, err)
		for _, m := range rapid.SliceOfN(member, 1, 10).Draw(r, "members") {
			_ = tree.Apply(archive(m)) // refusing is fine
		}
		must(t, tree.Close())
		_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, _ error) error {
			if entry.Type().IsRegular() { // a hard link would carry this outside
				must(t, os.WriteFile(file, nil, 0o644))
			}
			return nil
		})
		must(t, os.RemoveAll(dir))
		if got := listing(t, parent); got != "canary=safe" {
			r.Fatalf("outside there is %q", got)
		}
	})
}

func image(t *testing.T, arch string, members ...string) v1.Image {
	data := archive(members...).Bytes()
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
	must(t, err)
	made, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		Config:       v1.Config{Env: []string{"A=b"}, WorkingDir: "/app"},
	})
	must(t, err)
	made, err = mutate.AppendLayers(made, layer)
	must(t, err)
	return made
}

func TestEverySourceGivesTheSameImage(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/lab/tool:1")
	must(t, err)
	first, dir := image(t, platform.Architecture, "file=first"), t.TempDir()
	id, _ := first.ConfigName()
	must(t, remote.Write(tag, first))
	must(t, tarball.WriteToFile(dir+"/saved.tar", tag, first))
	folder, err := layout.Write(dir+"/layout", empty.Index)
	must(t, err)
	must(t, folder.AppendImage(first))
	want := func(got Image, err error) {
		t.Helper()
		must(t, err)
		if got.ID != id.String() || got.Workdir != "/app" || !slices.Equal(got.Env, []string{"A=b"}) ||
			listing(t, got.Root) != "file=first" {
			t.Errorf("got %+v", got)
		}
	}
	for _, file := range []string{"/saved.tar", "/layout"} {
		t.Setenv("REPRISE_CACHE", t.TempDir())
		want(FromFile(t.Context(), dir+file, io.Discard))
	}
	t.Setenv("REPRISE_CACHE", t.TempDir())
	want(FromRegistry(t.Context(), tag.String(), io.Discard))

	// The tag is pinned: it does not follow the registry, and no longer needs it.
	must(t, remote.Write(tag, image(t, platform.Architecture, "file=second")))
	want(FromRegistry(t.Context(), tag.String(), io.Discard))
	must(t, remote.Write(tag.Tag("other"), image(t, "s390x")))
	for other, complaint := range map[string]string{"other": "it is for linux/s390x", "missing": "MANIFEST_UNKNOWN"} {
		if _, err := FromRegistry(t.Context(), tag.Tag(other).String(), io.Discard); err == nil ||
			!strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: got %v", other, err)
		}
	}
	server.Close()
	want(FromRegistry(t.Context(), tag.String(), io.Discard))
}

func TestDamagedLayerIsRefused(t *testing.T) {
	t.Setenv("REPRISE_CACHE", t.TempDir())
	dir := t.TempDir()
	folder, err := layout.Write(dir, empty.Index)
	must(t, err)
	good := image(t, platform.Architecture, "file=good")
	must(t, folder.AppendImage(good))
	layers, _ := good.Layers()
	digest, _ := layers[0].Digest()
	must(t, os.WriteFile(filepath.Join(dir, "blobs/sha256", digest.Hex), archive("file=evil").Bytes(), 0o644))
	if _, err := FromFile(t.Context(), dir, io.Discard); err == nil || !strings.Contains(err.Error(), "digest") {
		t.Errorf("got %v", err)
	}
}
