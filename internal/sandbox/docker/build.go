package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox/binds"
	"github.com/reprise-eval/reprise/internal/sandbox/buildproxy"
)

// A Build describes an image to make. Its paths are absolute.
type Build struct {
	Context, Dockerfile, Target string
	Args                        map[string]string
}

// recipeName is the Dockerfile's name in the archive, since the file itself may be ignored or lie elsewhere.
const recipeName = ".reprise.Dockerfile"

var (
	baseImage = regexp.MustCompile(`(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)`)
	// buildKitOnly matches what the Engine API's own builder refuses or, worse, takes for something else.
	buildKitOnly = regexp.MustCompile(
		`(?im)^#\s*syntax\s*=|^\s*RUN\s+--|^\s*(COPY|ADD)\s.*--(chmod|link|checksum|parents|exclude)|^\s*(RUN|COPY)\s.*[^<]<<-?["']?[a-z_]`)
)

// scanDockerfile returns the images that a Dockerfile starts from, and whether it needs BuildKit.
// Like Docker, it allows a byte order mark.
func scanDockerfile(recipe []byte) (bases []string, needsBuildKit bool) {
	recipe = plaintext.Decode(recipe)
	for _, from := range baseImage.FindAllSubmatch(recipe, -1) {
		bases = append(bases, string(from[1]))
	}
	return bases, buildKitOnly.Match(recipe)
}

// Build returns the image that a Dockerfile makes. It is kept under the digest of
// all that goes into it, and so built only when that has changed.
func (e *Engine) Build(ctx context.Context, b Build) (Image, error) {
	return e.once(ctx, fmt.Sprintf("%q", b), func() (Image, error) {
		recipe, err := os.ReadFile(b.Dockerfile)
		if err != nil {
			return Image{}, err
		}
		contents := sha256.New()
		if err := pack(contents, b.Context, recipe); err != nil {
			return Image{}, err
		}
		bases, needsBuildKit := scanDockerfile(recipe)
		inputs := fmt.Sprintf("%x %q %q", contents.Sum(nil), b.Target, b.Args)
		tag := func() string { // a base that was replaced under its name makes another image
			inputs := inputs
			for _, name := range bases {
				base, _ := e.Find(ctx, name)
				inputs += base.ID
			}
			return fmt.Sprintf("localhost/reprise-build:%.16x", sha256.Sum256([]byte(inputs)))
		}
		// Equal contexts in two folders must give one image, so the second waits for the first.
		return e.once(ctx, inputs, func() (Image, error) { return e.buildUnlessKept(ctx, b, recipe, needsBuildKit, tag) })
	})
}

// buildUnlessKept returns the image that has the tag, and builds it if there is none. The tag may change as the build pulls its base.
func (e *Engine) buildUnlessKept(ctx context.Context, b Build, recipe []byte, needsBuildKit bool, tag func() string) (Image, error) {
	before := tag()
	if image, err := e.Find(ctx, before); !errdefs.IsNotFound(err) {
		return image, err
	}
	build := e.buildByAPI
	if needsBuildKit && !e.isPodman() {
		build = e.buildByProgram
	}
	mirrored, err := e.withMirroredBases(ctx, b, recipe)
	if err != nil {
		return Image{}, fmt.Errorf("build %s: %w", b.Dockerfile, err)
	}
	var host string
	if e.isPodman() {
		host = buildproxy.PodmanHost()
	}
	err = buildproxy.Build(ctx, buildproxy.Recipe{Dockerfile: mirrored, Args: b.Args}, host, func(r buildproxy.Recipe) error {
		b.Args = r.Args
		return build(ctx, b, r.Dockerfile, before)
	})
	if err != nil {
		return Image{}, fmt.Errorf("build %s: %w", b.Dockerfile, err)
	}
	if after := tag(); after != before {
		if _, err := e.api.ImageTag(ctx, client.ImageTagOptions{Source: before, Target: after}); err != nil {
			return Image{}, err
		}
	}
	return e.Find(ctx, before)
}

// buildByAPI builds an image with the Engine API's own builder.
func (e *Engine) buildByAPI(ctx context.Context, b Build, recipe []byte, tag string) error {
	options := client.ImageBuildOptions{
		Tags: []string{tag}, Dockerfile: recipeName, Target: b.Target, Remove: true, ForceRemove: true,
		BuildArgs: map[string]*string{}, AuthConfigs: map[string]registry.AuthConfig{},
	}
	for name, value := range b.Args {
		options.BuildArgs[name] = &value
	}
	for _, from := range baseImage.FindAllSubmatch(recipe, -1) {
		if auth, known := loginFor(os.Expand(string(from[1]), func(name string) string { return b.Args[name] })); known {
			options.AuthConfigs[auth.ServerAddress] = auth
		}
	}
	archive, writer := io.Pipe()
	defer func() { _ = archive.Close() }()
	go func() { writer.CloseWithError(pack(writer, b.Context, recipe)) }()
	reply, err := e.api.ImageBuild(ctx, archive, options)
	if err != nil {
		return err
	}
	_, err = e.follow("building "+b.Dockerfile, reply.Body)
	return err
}

// buildByProgram leaves a build to docker's own program, since BuildKit needs a session with its client.
func (e *Engine) buildByProgram(ctx context.Context, b Build, recipe []byte, tag string) error {
	args := []string{"build", "--tag", tag, "--file", recipeName, "--target", b.Target}
	for name, value := range b.Args {
		args = append(args, "--build-arg", name+"="+value)
	}
	step := progress.Start(e.progress, "building "+b.Dockerfile)
	log := plaintext.NewExcerpt(2000)
	defer step.Stop()
	cmd := exec.CommandContext(ctx, "docker", append(args, "-")...)
	output := io.MultiWriter(step, log)
	// Given a folder, BuildKit takes a file for one it has seen in another folder of that name if their sizes and times agree.
	archive, writer := io.Pipe()
	defer func() { _ = archive.Close() }()
	go func() { writer.CloseWithError(pack(writer, b.Context, recipe)) }()
	cmd.Stdin = archive
	cmd.Env = append(e.programEnv(), "DOCKER_BUILDKIT=1")
	cmd.Stdout = output
	cmd.Stderr = output
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("it uses BuildKit's syntax, so it went to the docker program: %w\n%s", err, log)
	}
	return nil
}

// pack writes a build context without what .dockerignore names, and with no times or owners.
func pack(w io.Writer, dir string, recipe []byte) error {
	dir, err := binds.RealPath(dir)
	if err != nil {
		return err
	}
	list, _ := os.ReadFile(filepath.Join(dir, ".dockerignore"))
	patterns, err := ignorefile.ReadAll(bytes.NewReader(list))
	if err != nil {
		return err
	}
	ignored, err := patternmatcher.New(patterns)
	if err != nil {
		return fmt.Errorf("%s/.dockerignore: %w", dir, err)
	}
	archive := tar.NewWriter(w)
	add := func(header *tar.Header, content io.Reader) error {
		if err := archive.WriteHeader(header); err != nil || content == nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	err = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == dir {
			return err
		}
		name := strings.TrimPrefix(file, dir+"/")
		if skip, err := ignored.MatchesOrParentMatches(name); err != nil || skip || name == ".dockerignore" {
			if err == nil && entry.IsDir() && !ignored.Exclusions() {
				return fs.SkipDir
			}
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm())}
		switch {
		case info.IsDir():
			header.Typeflag = tar.TypeDir
		case info.Mode().IsRegular():
			f, err := os.Open(file)
			if err != nil {
				return err
			}
			defer func() { _ = f.Close() }()
			header.Size = info.Size()
			return add(header, f)
		default:
			if header.Linkname, err = os.Readlink(file); err != nil {
				return fmt.Errorf("%s is not a file, a folder or a link; remove it", file)
			}
			header.Typeflag = tar.TypeSymlink
		}
		return add(header, nil)
	})
	// The builder drops what the ignore file names before it copies anything.
	const ignore = recipeName + "\n.dockerignore\n"
	return cmp.Or(err,
		add(&tar.Header{Name: recipeName, Mode: 0o644, Size: int64(len(recipe))}, bytes.NewReader(recipe)),
		add(&tar.Header{Name: ".dockerignore", Mode: 0o644, Size: int64(len(ignore))}, strings.NewReader(ignore)),
		archive.Close())
}
