package record

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// Digest is the SHA-256 of job.json, or of the one that a bundle's was cut from.
func (j *Job) Digest() (string, error) {
	if j.ExcerptOf != "" && len(j.Plans) == 1 {
		return j.ExcerptOf, nil
	}
	return evidence.HashFile(j.Path(JobFile))
}

// SettingsDigest is the SHA-256 of the part of job.json that a bundle keeps as it is.
func (j *Job) SettingsDigest() string {
	data, _ := json.Marshal([]any{j.Format, j.Version, j.Created, j.Settings}) // it was read from JSON
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// Bundle writes a gzipped tar archive of a job folder that holds this trial
// alone. The same record always gives the same archive.
func (t TrialFolder) Bundle(ctx context.Context, w io.Writer) error {
	m, problems := t.Inspect()
	if err := Checksum(t.Job.Path(JobFile)); err != nil {
		problems = append(problems, Unreadable(JobFile, err))
	}
	switch {
	case len(problems) > 0:
		return fmt.Errorf("%s is not as it was sealed (%s: %s); see `reprise verify`", t.Dir(), problems[0].Kind, problems[0].Path)
	case m == nil || m.Open:
		return fmt.Errorf("%s has not finished; let it end, or use `reprise resume`", t.Dir())
	}
	header := t.Job.Header
	digest, err := t.Job.Digest()
	if err != nil {
		return err
	}
	header.Plans, header.ExcerptOf = []Plan{t.Plan}, digest
	excerpt, err := encodeChecksummed(header)
	if err != nil {
		return err
	}
	names := []string{t.marker(), t.Within(ManifestFile)}
	if t.has(SignatureFile) {
		names = append(names, t.Within(SignatureFile))
	}
	for _, file := range m.Files {
		names = append(names, t.Within(file.Path))
	}

	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	add := func(name string, size int64, content io.Reader) error {
		err := archive.WriteHeader(&tar.Header{Name: path.Join(t.ID, name), Size: size, Mode: 0o644, ModTime: header.Created})
		if err == nil {
			_, err = io.Copy(archive, content)
		}
		return errors.Join(err, ctx.Err())
	}
	addFile := func(name string, open func() (io.ReadCloser, error)) error {
		content, err := open()
		if err != nil {
			return err
		}
		defer content.Close()
		info, err := os.Lstat(t.Job.Path(name))
		if err != nil {
			return err
		}
		return add(name, info.Size(), content)
	}
	if err := add(JobFile, int64(len(excerpt)), bytes.NewReader(excerpt)); err != nil {
		return err
	}
	for _, name := range names {
		if err := addFile(name, func() (io.ReadCloser, error) { return evidence.OpenRegular(t.Job.Path(name)) }); err != nil {
			return err
		}
	}
	blobs, err := t.Blobs(m.Files)
	if err != nil {
		return err
	}
	var released map[string]bool
	pruning, err := t.Pruning()
	if pruning != nil {
		released, err = t.Released(pruning, nil)
	}
	if err != nil {
		return err
	}
	for _, sum := range blobs {
		if released[sum] { // even if another trial has kept it, so that the archive depends on this one alone
			continue
		}
		if err := addFile(BlobFile(sum), func() (io.ReadCloser, error) { return t.Job.Store.Open(sum) }); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

// BlobFile is the path of a content, relative to the job folder.
func BlobFile(sum string) string { return evidence.NewStore(BlobsFolder).Path(sum) }

// Unbundle unpacks a bundle under an empty scratch folder, and returns its job folder.
func Unbundle(ctx context.Context, file, scratch string) (string, error) {
	store := evidence.NewStore(filepath.Join(scratch, "archive"))
	dir := filepath.Join(scratch, "job")
	members, err := store.FreezeArchive(ctx, file)
	if err != nil {
		return "", err
	}
	for _, e := range members {
		if e.Type != evidence.File && e.Type != evidence.Folder {
			return "", fmt.Errorf("%s holds %s, which is not a plain file", file, e.Path)
		}
	}
	if top := members.Filter(func(e evidence.Entry) bool {
		return path.Dir(e.Path) == "."
	}); len(top) == 1 && top[0].Type == evidence.Folder {
		members = members.Within(top[0].Path)
	}
	return dir, store.Restore(ctx, members, dir)
}
