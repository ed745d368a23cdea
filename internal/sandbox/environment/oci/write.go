package oci

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/reprise-eval/reprise/internal/sandbox/registry"
)

const (
	layerName = "layer.tar"
	tarBlock  = 512
)

// Write makes an archive, as `docker save` would, of the image whose one layer writeRoot writes as a tar archive.
func Write(file string, env []string, labels map[string]string, writeRoot func(io.Writer) error) (err error) {
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	layer, err := writeLayer(f, writeRoot)
	if err != nil {
		return err
	}
	config, err := json.Marshal(v1.ConfigFile{
		OS: registry.Platform.OS, Architecture: registry.Platform.Architecture,
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{layer}}, Config: v1.Config{Env: env, Labels: labels},
	})
	if err != nil {
		return err
	}
	id := sha256.Sum256(config)
	configName := hex.EncodeToString(id[:]) + ".json"
	manifest, err := json.Marshal(tarball.Manifest{{Config: configName, Layers: []string{layerName}}})
	if err != nil {
		return err
	}
	archive := tar.NewWriter(f)
	return errors.Join(addFile(archive, configName, config), addFile(archive, "manifest.json", manifest), archive.Close())
}

// writeLayer writes an archive's first member, and returns its digest. Its header is written last, when its size is known.
func writeLayer(f *os.File, writeRoot func(io.Writer) error) (v1.Hash, error) {
	if _, err := f.Seek(tarBlock, io.SeekStart); err != nil {
		return v1.Hash{}, err
	}
	hash := sha256.New()
	if err := writeRoot(io.MultiWriter(f, hash)); err != nil {
		return v1.Hash{}, err
	}
	end, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return v1.Hash{}, err
	}
	if end%tarBlock != 0 {
		return v1.Hash{}, errors.New("the archive of its files was cut short")
	}
	// In GNU's format a header is one block, however large the member.
	var header bytes.Buffer
	err = tar.NewWriter(&header).WriteHeader(&tar.Header{Name: layerName, Mode: 0o644, Size: end - tarBlock, Format: tar.FormatGNU})
	if err != nil {
		return v1.Hash{}, err
	}
	_, err = f.WriteAt(header.Bytes(), 0)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(hash.Sum(nil))}, err
}

func addFile(archive *tar.Writer, name string, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}
