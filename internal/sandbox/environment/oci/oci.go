// Package oci unpacks container images into the cache, with no daemon.
package oci

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/sandbox/registry"
)

// An Image is unpacked and ready.
type Image struct {
	// ID is the digest of its configuration, as a container engine also gives it.
	ID      string
	Root    string `json:"-"`
	Env     []string
	Workdir string
	// User and Entrypoint are those of its containers.
	User       string
	Entrypoint []string
}

// entryVersion is in the name of an image's cache entry, and changes with what the entry holds.
const entryVersion = 2

var platform = registry.Platform

// At returns the image that is unpacked at root.
func At(root string) (Image, error) {
	image := Image{Root: root}
	err := readJSON(filepath.Dir(root), &image)
	return image, err
}

// FromRegistry returns the image that a name stands for. The first answer is kept
// in the cache, so that a tag does not move under a job that is resumed, and no network is needed again.
func FromRegistry(ctx context.Context, reference string, w io.Writer) (Image, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return Image{}, err
	}
	var pin struct{ Manifest, ID v1.Hash }
	dir, err := cache.EntryContext(ctx, "tags", cache.Key(parsed.Name(), platform.Architecture), func(dir string) error {
		image, err := registry.Open(ctx, parsed)
		if err != nil {
			return err
		}
		var idErr error
		pin.Manifest, err = image.Digest()
		pin.ID, idErr = image.ConfigName()
		return errors.Join(err, idErr, writeJSON(dir, &pin), cache.Describe(dir, reference+" is "+pin.Manifest.String()))
	})
	if err != nil {
		return Image{}, err
	}
	if err := readJSON(dir, &pin); err != nil {
		return Image{}, err
	}
	return unpack(ctx, pin.ID, reference, w, func(string) (v1.Image, error) {
		return registry.Open(ctx, parsed.Context().Digest(pin.Manifest.String()))
	})
}

// FromFile returns the image in an archive as `docker save` writes it, gzipped or not, or in an OCI layout folder.
func FromFile(ctx context.Context, file string, w io.Writer) (Image, error) {
	image, err := open(file)
	if err != nil {
		return Image{}, fmt.Errorf("it must hold one image, as `docker save` writes it or as an OCI layout folder: %w", err)
	}
	id, err := image.ConfigName()
	if err != nil {
		return Image{}, err
	}
	return unpack(ctx, id, file, w, func(string) (v1.Image, error) { return image, nil })
}

// FromEngine returns an image that a container engine holds, and calls save only if the cache lacks it.
func FromEngine(ctx context.Context, id, about string, w io.Writer, save func() (io.ReadCloser, error)) (Image, error) {
	hash, err := v1.NewHash(id)
	if err != nil {
		return Image{}, err
	}
	return unpack(ctx, hash, about, w, func(scratch string) (v1.Image, error) {
		archive, err := save()
		if err != nil {
			return nil, err
		}
		defer func() { _ = archive.Close() }()
		f, err := os.Create(scratch)
		if err != nil {
			return nil, err
		}
		_, err = io.Copy(f, archive)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
		return open(scratch)
	})
}

// open opens the one image for this platform in an archive or an OCI layout folder.
func open(file string) (v1.Image, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return tarball.Image(func() (io.ReadCloser, error) { return OpenTar(file) }, nil)
	}
	index, err := layout.ImageIndexFromPath(file)
	if err != nil {
		return nil, err
	}
	images, err := partial.FindImages(index, func(d v1.Descriptor) bool { return d.Platform == nil || d.Platform.Satisfies(platform) })
	if err != nil {
		return nil, err
	}
	if len(images) != 1 {
		return nil, fmt.Errorf("it has %d for %s", len(images), platform)
	}
	return images[0], nil
}

// OpenTar opens a tar archive, gzipped or not.
func OpenTar(file string) (io.ReadCloser, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	var magic [2]byte
	_, _ = f.ReadAt(magic[:], 0)
	if magic != [2]byte{0x1f, 0x8b} {
		return f, nil
	}
	unzipped, err := gzip.NewReader(bufio.NewReader(f))
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{unzipped, f}, nil
}

// An imageSource opens an image. It may use scratch as the name of a temporary file.
type imageSource func(scratch string) (v1.Image, error)

// unpack returns the cache's copy of an image, and unpacks it from get if there is none.
func unpack(ctx context.Context, id v1.Hash, about string, w io.Writer, get imageSource) (Image, error) {
	// The files must belong to whoever runs the sandbox, so users who share a cache do not share these.
	dir, err := cache.EntryContext(ctx, "images", fmt.Sprint(id.Hex, "-", os.Getuid(), "-v", entryVersion), func(dir string) error {
		step := progress.Start(w, "unpacking "+about)
		scratch := filepath.Join(dir, "archive")
		defer step.Stop()
		defer func() { _ = os.Remove(scratch) }()
		image, err := get(scratch)
		if err != nil {
			return err
		}
		config, err := image.ConfigFile()
		if err != nil {
			return err
		}
		if p := config.Platform(); p != nil && p.Architecture != "" && !p.Satisfies(platform) {
			return fmt.Errorf("it is for %s, and this machine is %s", p, platform)
		}
		if err := applyLayers(ctx, image, config, filepath.Join(dir, "root"), step); err != nil {
			return err
		}
		c := config.Config
		description := Image{ID: id.String(), Env: c.Env, Workdir: c.WorkingDir, User: c.User, Entrypoint: c.Entrypoint}
		return errors.Join(writeJSON(dir, description), cache.Describe(dir, about))
	})
	if err != nil {
		return Image{}, err
	}
	return At(filepath.Join(dir, "root"))
}

// applyLayers checks each layer against the configuration, so that an ID vouches for the files whatever their source.
func applyLayers(ctx context.Context, image v1.Image, config *v1.ConfigFile, dir string, step *progress.Step) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return errors.New("its layers are not those that its configuration lists")
	}
	tree, err := OpenRootTree(dir)
	if err != nil {
		return err
	}
	defer func() { _ = tree.Close() }()
	for i, layer := range layers {
		content, err := layer.Uncompressed()
		if err != nil {
			return err
		}
		stop := context.AfterFunc(ctx, func() { _ = content.Close() })
		hash := sha256.New()
		err = tree.Apply(bufio.NewReaderSize(io.TeeReader(step.Count(content, 0), hash), 1<<20))
		if stop() {
			_ = content.Close()
		}
		if want := config.RootFS.DiffIDs[i]; err == nil && fmt.Sprintf("sha256:%x", hash.Sum(nil)) != want.String() {
			err = fmt.Errorf("it does not have the digest %s", want)
		}
		if err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return tree.SaveOwners()
}

func writeJSON(dir string, value any) error {
	text, err := json.Marshal(value)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "image.json"), text, 0o644))
}

func readJSON(dir string, value any) error {
	text, err := os.ReadFile(filepath.Join(dir, "image.json"))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}
