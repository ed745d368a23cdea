package environment

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/fetch"
	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/sandbox/environment/oci"
	"github.com/reprise-eval/reprise/internal/task"
)

// provideInputs fetches each input once, and returns the mounts that show them in a sandbox.

func (l *Local) provideInputs(ctx context.Context, inputs []task.Input) (shares []task.Share, err error) {
	for _, input := range inputs {
		source, err := once(ctx, l, fmt.Sprint(input.URL, input.Path, input.SHA256, input.Unpack), func() (string, error) {
			return FetchInput(ctx, input, l.progress())
		})
		if err != nil {
			return nil, err
		}
		shares = append(shares, task.Share{Source: source, Target: input.Mount})
	}
	return shares, nil
}

// FetchInput returns where on this machine an input is, having checked its hash.
func FetchInput(ctx context.Context, input task.Input, w io.Writer) (source string, err error) {
	step := progress.Start(w, "getting the input "+input.Mount)
	defer step.Stop()
	source = input.Path
	if source != "" {
		err = checkPath(ctx, input, step)
	} else {
		source, err = download(ctx, input, step, w)
	}
	if err == nil && input.Unpack {
		archive := source
		source, err = cache.EntryContext(ctx, "inputs", input.SHA256+"-unpacked", func(dir string) error {
			return errors.Join(unpackInput(archive, filepath.Join(dir, "data"), step), cache.Describe(dir, "unpacked for "+input.Mount))
		})
		source = filepath.Join(source, "data")
	}
	if err != nil {
		return "", fmt.Errorf("the input %s: %w", input.Mount, err)
	}
	return source, nil
}

// A mismatch is an input whose hash is not the one that its task states.
type mismatch struct{ where, got, want string }

func (m mismatch) Error() string {
	return fmt.Sprintf("%s has the sha256 %s, and task.toml says %s; if the data is right, correct task.toml", m.where, m.got, m.want)
}

// download keeps a file under its true hash, so that correcting a wrong one in the task does not fetch it again.
func download(ctx context.Context, input task.Input, step *progress.Step, w io.Writer) (string, error) {
	address, err := url.Parse(input.URL)
	if err != nil {
		return "", errors.New("its url is not valid")
	}
	shown := (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String() // without logins or signatures
	dir, err := cache.EntryContext(ctx, "inputs", input.SHA256, func(dir string) error {
		file := filepath.Join(dir, "data")
		if err := fetch.NewClient(w).Download(ctx, fetch.Download{URL: address, File: file, Count: step.Count}); err != nil {
			return fmt.Errorf("download %s: %w", shown, err)
		}
		got, err := hashFile(ctx, file, step)
		if err != nil {
			return err
		}
		if got == input.SHA256 {
			return cache.Describe(dir, shown)
		}
		kept, err := cache.EntryContext(ctx, "inputs", got, func(other string) error {
			return errors.Join(os.Rename(file, filepath.Join(other, "data")), cache.Describe(other, shown))
		})
		if err != nil {
			return errors.Join(mismatch{shown, got, input.SHA256}, err)
		}
		return fmt.Errorf("%w (the download is kept in %s, and will not be fetched again)", mismatch{shown, got, input.SHA256}, kept)
	})
	return filepath.Join(dir, "data"), err
}

// hashFile returns a file's SHA-256 in hexadecimal, showing progress and stopping when ctx ends.
func hashFile(ctx context.Context, file string, step *progress.Step) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(hash, writerFunc(ctx.Err)), step.Count(f, 0))
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// A writerFunc is called at each write.
type writerFunc func() error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f() }

// checkPath hashes a file or folder, unless it has not changed since it was found right. A folder's
// hash is that of the lines "HASH  ./PATH" for its files, sorted by path, as sha256sum prints them.
func checkPath(ctx context.Context, input task.Input, step *progress.Step) error {
	root, err := filepath.EvalSymlinks(input.Path)
	if err != nil {
		return err
	}
	var files []string
	stamp := sha256.New()
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		} else if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is a link or a special file, which no hash covers; replace it by what it stands for", file)
		}
		files = append(files, file)
		_, err = fmt.Fprintf(stamp, "%q %d %d %v\n", file, info.Size(), info.ModTime().UnixNano(), changeTime(info))
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(files)
	_, err = cache.EntryContext(ctx, "checks", cache.Key(input.SHA256, string(stamp.Sum(nil))), func(dir string) error {
		got, err := hashFiles(ctx, root, files, step)
		if err != nil {
			return err
		}
		if got != input.SHA256 {
			return mismatch{input.Path, got, input.SHA256}
		}
		return cache.Describe(dir, input.Path+" has the right hash")
	})
	return err
}

// hashFiles returns the hash of root, which is either one file or the folder that holds files.
func hashFiles(ctx context.Context, root string, files []string, step *progress.Step) (string, error) {
	if slices.Equal(files, []string{root}) {
		return hashFile(ctx, root, step)
	}
	listing := sha256.New()
	for _, file := range files {
		sum, err := hashFile(ctx, file, step)
		if err != nil {
			return "", err
		}
		_, _ = fmt.Fprintf(listing, "%s  .%s\n", sum, strings.TrimPrefix(file, root))
	}
	return fmt.Sprintf("%x", listing.Sum(nil)), nil
}

// unpackInput extracts a zip or tar archive into dir.
func unpackInput(archive, dir string, step *progress.Step) error {
	if zipped, err := zip.OpenReader(archive); err == nil && startsAsZip(archive) {
		defer func() { _ = zipped.Close() }()
		for _, member := range zipped.File {
			if !filepath.IsLocal(member.Name) {
				return fmt.Errorf("%q leads out of the archive", member.Name)
			}
		}
		return os.CopyFS(dir, zipped)
	} else if err == nil {
		_ = zipped.Close() // a tar archive that ends with a zip file
	}
	content, err := oci.OpenTar(archive)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	tree, err := oci.OpenTree(dir)
	if err != nil {
		return err
	}
	defer func() { _ = tree.Close() }()
	if err := tree.Apply(step.Count(content, 0)); err != nil {
		return fmt.Errorf("unpack it as zip, tar or tar.gz: %w", err)
	}
	return nil
}

func startsAsZip(file string) bool {
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	var magic [4]byte
	_, _ = f.Read(magic[:])
	return string(magic[:]) == "PK\x03\x04"
}
