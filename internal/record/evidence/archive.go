package evidence

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// FreezeArchive stores a zip or tar archive (plain, gzip or bzip2), told apart
// by content. Nothing is unpacked by name, and an entry that would leave the
// root or pass through a link rejects the archive.
func (s *Store) FreezeArchive(ctx context.Context, file string) (Snapshot, error) {
	snapshot, err := readArchive(file, func(r io.Reader) (string, int64, error) { return s.Put(ctx, r) })
	if err != nil {
		return nil, err
	}
	return snapshot, s.Sync()
}

// CheckArchive says why FreezeArchive would reject a file, and stores nothing.
func CheckArchive(ctx context.Context, file string) error {
	_, err := readArchive(file, func(r io.Reader) (string, int64, error) {
		size, err := io.Copy(io.Discard, r)
		return "", size, cmp.Or(ctx.Err(), err)
	})
	return err
}

func readArchive(file string, put func(io.Reader) (sum string, size int64, err error)) (Snapshot, error) {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; save the archive as one", file)
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	a := &unpacker{put: put, entries: map[string]Entry{}}
	if err := a.read(f); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return slices.AppendSeq(Snapshot{}, maps.Values(a.entries)).sorted(), nil
}

// An unpacker turns an archive's members into snapshot entries. It hands each file's content to put.
type unpacker struct {
	put     func(io.Reader) (sum string, size int64, err error)
	entries map[string]Entry
	members int
	bytes   int64
}

func (a *unpacker) read(f *os.File) error {
	r := bufio.NewReader(f)
	magic, _ := r.Peek(512)
	switch {
	// A tar starts with a name, which may be PKG-INFO; a zip may hold a tar.
	case len(magic) == 512 && bytes.HasPrefix(magic[257:], []byte("ustar")) && !bytes.HasPrefix(magic, []byte("PK\x03\x04")):
		return a.tar(r)
	case bytes.HasPrefix(magic, []byte("PK")):
		return a.zip(f)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		z, err := gzip.NewReader(r)
		if err != nil {
			return err
		}
		if err := a.tar(z); err != nil {
			return err
		}
		_, err = io.CopyN(io.Discard, z, 1<<24) // reaches the checksum
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	case bytes.HasPrefix(magic, []byte("BZh")):
		return a.tar(bzip2.NewReader(r))
	}
	return errors.New("not a folder or a .zip, .tar, .tar.gz or .tar.bz2 archive; unpack it and pass the folder")
}

func (a *unpacker) tar(r io.Reader) error {
	for archive := tar.NewReader(r); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the archive is damaged: %w", err)
		}
		switch h.Typeflag {
		case tar.TypeXGlobalHeader:
		case tar.TypeLink:
			target, _ := CleanPath(h.Linkname)
			e := a.entries[target]
			if e.Type != File {
				return fmt.Errorf("entry %q is a hard link to %q, which is not a file in the archive", h.Name, h.Linkname)
			}
			if err := a.count(e.Size); err != nil {
				return err
			}
			err = a.place(h.Name, e)
		default:
			err = a.member(h.Name, h.FileInfo(), h.Linkname, archive)
		}
		if err != nil {
			return err
		}
	}
}

func (a *unpacker) zip(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil {
		return fmt.Errorf("the archive is damaged: %w", err)
	}
	for _, member := range archive.File {
		content, err := member.Open()
		if err != nil {
			return fmt.Errorf("entry %q: %w", member.Name, err)
		}
		if !utf8.ValidString(member.Name) { // Windows Explorer writes accents in the format's old code page
			member.Name, _ = charmap.CodePage437.NewDecoder().String(member.Name)
		}
		var target []byte
		if member.Mode()&fs.ModeSymlink != 0 {
			target, err = io.ReadAll(io.LimitReader(content, MaxPathLength))
		}
		if err == nil { // some Windows tools write backslashes
			err = a.member(strings.ReplaceAll(member.Name, `\`, "/"), member.FileInfo(), string(target), content)
		}
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// member stores one member of the archive. target is a link's text.
func (a *unpacker) member(name string, info fs.FileInfo, target string, content io.Reader) error {
	if err := a.count(info.Size()); err != nil {
		return err
	}
	e := Entry{Type: Special}
	switch {
	case info.IsDir() || strings.HasSuffix(name, "/"):
		e.Type = Folder
	case info.Mode()&fs.ModeSymlink != 0 && target != "" && len(target) < MaxPathLength && !strings.Contains(target, "\x00"):
		e.Type = Link
		e.Target = target
	case info.Mode().IsRegular():
		e = Entry{Type: File, Executable: info.Mode()&0o100 != 0, Modified: fileTime(info.ModTime())}
		var err error
		e.SHA256, e.Size, err = a.put(content)
		if err == nil && e.Size != info.Size() {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("entry %q: %w", name, err)
		}
	}
	return a.place(name, e)
}

// count adds a member to the totals, and returns an error once they are over the limits.
func (a *unpacker) count(size int64) error {
	a.members++
	if a.members > MaxEntries || len(a.entries) > MaxEntries || size < 0 || size > MaxBytes-a.bytes {
		return fmt.Errorf("the archive holds more than %d entries or %d GiB; leave out what the replay does not need",
			MaxEntries, MaxBytes>>30)
	}
	a.bytes += size
	return nil
}

// place adds an entry and the folders above it, after checking that its name is safe.
func (a *unpacker) place(name string, e Entry) error {
	parts := strings.Split(name, "/")
	clean, ok := CleanPath(name)
	if !ok || slices.Contains(parts, "..") {
		return fmt.Errorf("entry %q leaves the archive's root; pack the submission with relative paths", name)
	}
	if len(clean) > MaxPathLength || slices.ContainsFunc(parts, func(p string) bool { return len(p) > 255 }) {
		return fmt.Errorf("entry %.80q has too long a path", name)
	}
	if clean == "." || strings.HasPrefix(clean+"/", "__MACOSX/") {
		return nil
	}
	if old, ok := a.entries[clean]; ok && old.Type != e.Type {
		return fmt.Errorf("entry %q is both a %s and a %s", name, old.Type, e.Type)
	}
	for dir := path.Dir(clean); dir != "."; dir = path.Dir(dir) {
		if above, ok := a.entries[dir]; ok && above.Type != Folder {
			return fmt.Errorf("entry %q lies inside the %s %q", name, above.Type, dir)
		}
		a.entries[dir] = Entry{Path: dir, Type: Folder}
	}
	e.Path = clean
	a.entries[clean] = e
	return nil
}

// fileTime returns t in UTC, or the zero time if t is so early or late that JSON might not hold it.
func fileTime(t time.Time) time.Time {
	if t.Year() < 1970 || t.Year() > 2200 {
		return time.Time{}
	}
	return t.UTC()
}
