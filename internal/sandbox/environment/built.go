package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/reprise-eval/reprise/internal/disk"
	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/task"
)

// ImagesVariable names a folder of images that were built elsewhere.
const ImagesVariable = "REPRISE_IMAGES"

// An image that is built here is kept as archiveFile, in a cache entry of the kind builtKind.
const (
	builtKind   = "built"
	archiveFile = "image.tar"
)

// isBuilt reports whether an environment's image is made from a Dockerfile or a preset.
func isBuilt(env task.Environment) bool { return buildsImage(env) || hasPreset(env) }

// builtName names a built image by all that goes into it. That is the same on every machine of one architecture.
func (l *Local) builtName(ctx context.Context, env task.Environment) (string, error) {
	if hasPreset(env) {
		return env.Preset.Name + "-" + runtime.GOARCH + "-" + cache.Key(fmt.Sprintf("%q", env.Preset)), nil
	}
	b := buildOf(env)
	return once(ctx, l, fmt.Sprintf("name of %q", b), func() (string, error) {
		dockerfile, err := os.ReadFile(b.Dockerfile)
		if err != nil {
			return "", err
		}
		files, err := task.Digest(b.Context, []string{"."})
		return "dockerfile-" + runtime.GOARCH + "-" + cache.Key(files, string(dockerfile), b.Target, fmt.Sprintf("%q", b.Args)), err
	})
}

// carriedArchive returns the archive of an environment's image if it was built elsewhere, else "".
func (l *Local) carriedArchive(ctx context.Context, env task.Environment) (string, error) {
	dir := os.Getenv(ImagesVariable)
	if dir == "" || !isBuilt(env) {
		return "", nil
	}
	if _, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("%s must name a folder that `reprise image build` wrote: %w", ImagesVariable, err)
	}
	name, err := l.builtName(ctx, env)
	if err != nil {
		return "", err
	}
	file, err := filepath.Abs(filepath.Join(dir, name+".tar"))
	if _, absent := os.Stat(file); absent != nil {
		l.say("%s has no %s.tar, so that image must be built here.", dir, name)
		return "", err
	}
	return file, err
}

// isCached reports whether the cache has the archive of an environment's image.
func (l *Local) isCached(ctx context.Context, env task.Environment) bool {
	root, rootErr := cache.Dir()
	name, nameErr := l.builtName(ctx, env)
	_, err := os.Stat(filepath.Join(root, builtKind, name, archiveFile))
	return errors.Join(rootErr, nameErr, err) == nil
}

// builtArchive returns the archive of an environment's image, and builds it if need be. A preset is built in b's sandbox.
// It returns "" if the image is not a built one, or is left to a container engine, which keeps its own.
func (l *Local) builtArchive(ctx context.Context, b backend, env task.Environment) (string, error) {
	if file, err := l.carriedArchive(ctx, env); err != nil || file != "" || !isBuilt(env) {
		return file, err
	}
	if engine, _ := l.buildingEngine(ctx); engine != nil && buildsImage(env) {
		return "", nil
	}
	name, err := l.builtName(ctx, env)
	if err != nil {
		return "", err
	}
	return once(ctx, l, "archive of "+name, func() (string, error) {
		dir, err := cache.EntryContext(ctx, builtKind, name, func(dir string) error {
			return errors.Join(l.build(ctx, b, env, filepath.Join(dir, archiveFile)), cache.Describe(dir, imageName(env)))
		})
		return filepath.Join(dir, archiveFile), err
	})
}

func (l *Local) build(ctx context.Context, b backend, env task.Environment, file string) error {
	if !hasPreset(env) {
		return l.buildWithoutDaemon(ctx, buildOf(env), file)
	}
	if err := l.buildPreset(ctx, b, env.Preset, file); err != nil {
		return fmt.Errorf("build the environment %s: %w\nOr build it elsewhere with `reprise image build`, "+
			"or pass --image host to use this machine's own software", env.Preset.Name, err)
	}
	return nil
}

// Export builds an environment's image, and writes it to dir, which another machine can name in ImagesVariable.
// It returns the file, or "" if the environment has no Dockerfile and no preset.
func (l *Local) Export(ctx context.Context, env task.Environment, dir string) (string, error) {
	env, err := l.settle(env.WithoutServices())
	if err != nil || !isBuilt(env) {
		return "", err
	}
	name, err := l.builtName(ctx, env)
	if err != nil {
		return "", err
	}
	file := filepath.Join(dir, name+".tar")
	return once(ctx, l, "export to "+file, func() (string, error) {
		archive, err := l.openBuilt(ctx, env)
		if err != nil {
			return "", err
		}
		defer func() { _ = archive.Close() }()
		return file, disk.WriteFile(file, archive, disk.WriteOptions{})
	})
}

// openBuilt builds an environment's image, and opens its archive. This machine need not be able to run the task.
func (l *Local) openBuilt(ctx context.Context, env task.Environment) (io.ReadCloser, error) {
	var b backend
	err := l.checkBuilder(ctx, env)
	if hasPreset(env) {
		b, err = l.choose(ctx, task.Environment{Preset: env.Preset})
	}
	if err != nil {
		return nil, err
	}
	file, err := l.builtArchive(ctx, b, env)
	if err != nil {
		return nil, err
	}
	if file != "" {
		return os.Open(file)
	}
	engine, _ := l.buildingEngine(ctx)
	image, err := engineImage(ctx, engine, env)
	if err != nil {
		return nil, err
	}
	return engine.Save(ctx, image)
}
