package docker

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"

	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/plaintext"
	registries "github.com/reprise-eval/reprise/internal/sandbox/registry"
)

// An Image is one that the engine holds.
type Image struct {
	// ID is the digest of its configuration, or in containerd's store of its manifest. Either fixes all its contents.
	ID            string
	User, Workdir string
	Entrypoint    []string
	Env           []string
}

// A pendingImage is locked while its image is pulled or built.
type pendingImage struct {
	sync.Mutex
	image Image
}

// once gets an image one time for all callers, so that a name means the same throughout a job.
func (e *Engine) once(ctx context.Context, key string, get func() (Image, error)) (Image, error) {
	if _, err := e.Ping(ctx); err != nil {
		return Image{}, err
	}
	entry, _ := e.images.LoadOrStore(key, &pendingImage{})
	pending := entry.(*pendingImage)
	pending.Lock()
	defer pending.Unlock()
	if pending.image.ID == "" {
		image, err := get()
		if err != nil {
			return Image{}, cmp.Or(context.Cause(ctx), err)
		}
		pending.image = image
		e.images.LoadOrStore(image.ID, &pendingImage{image: image})
	}
	return pending.image, nil
}

// Find returns an image if the engine has it.
func (e *Engine) Find(ctx context.Context, reference string) (Image, error) {
	if _, err := e.Ping(ctx); err != nil {
		return Image{}, err
	}
	found, err := e.api.ImageInspect(ctx, reference)
	image := Image{ID: found.ID}
	if c := found.Config; c != nil {
		image.User = c.User
		image.Workdir = c.WorkingDir
		image.Entrypoint = c.Entrypoint
		image.Env = c.Env
	}
	return image, err
}

// Pull returns an image by its name, fetching it if the engine lacks it, or by the absolute path of its archive.
func (e *Engine) Pull(ctx context.Context, reference string) (Image, error) {
	return e.once(ctx, reference, func() (Image, error) {
		if filepath.IsAbs(reference) {
			return e.load(ctx, reference)
		}
		if image, err := e.Find(ctx, reference); !errdefs.IsNotFound(err) {
			return image, err
		}
		mirrored, err := registries.IsMirrored(reference)
		if err != nil {
			return Image{}, err
		}
		if mirrored {
			return e.pullMirrored(ctx, reference)
		}
		var login []byte
		if auth, known := loginFor(reference); known {
			login, _ = json.Marshal(auth)
		}
		messages, err := e.api.ImagePull(ctx, reference, client.ImagePullOptions{RegistryAuth: base64.URLEncoding.EncodeToString(login)})
		if err == nil {
			_, err = e.follow("pulling "+reference, messages)
		}
		if err != nil {
			return Image{}, fmt.Errorf("pull the image %s: %w", reference, err)
		}
		return e.Find(ctx, reference)
	})
}

var loaded = regexp.MustCompile(`Loaded image(?: ID|\(s\))?: ([^\s,]+)`)

// load loads an archive of `docker save` into the engine, unless it has loaded the same image before.
func (e *Engine) load(ctx context.Context, archive string) (Image, error) {
	tag := loadedName(archive)
	if tag != "" {
		if image, err := e.Find(ctx, tag); err == nil {
			return image, nil
		}
	}
	f, err := os.Open(archive)
	if err != nil {
		return Image{}, err
	}
	defer func() { _ = f.Close() }()
	image, err := e.loadFrom(ctx, archive, f)
	if err == nil && tag != "" {
		_, err = e.api.ImageTag(ctx, client.ImageTagOptions{Source: image.ID, Target: tag})
	}
	return image, err
}

// loadedName is the engine's name for the image in an archive, or "" if only the engine can read the archive.
func loadedName(archive string) string {
	image, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		return ""
	}
	id, err := image.ConfigName()
	if err != nil {
		return ""
	}
	return "localhost/reprise-loaded:" + id.Hex[:32]
}

// loadFrom loads the content of an archive into the engine.
func (e *Engine) loadFrom(ctx context.Context, archive string, content io.Reader) (Image, error) {
	var said string
	messages, err := e.api.ImageLoad(ctx, content)
	if err == nil {
		said, err = e.follow("loading "+filepath.Base(archive), messages)
	}
	names := loaded.FindStringSubmatch(said)
	if err != nil || names == nil {
		return Image{}, fmt.Errorf("load the image in %s, which must be as `docker save` writes it: %w",
			archive, cmp.Or(err, errors.New(said)))
	}
	return e.Find(ctx, names[1])
}

// Save returns an image as an archive.
func (e *Engine) Save(ctx context.Context, image Image) (io.ReadCloser, error) {
	return e.api.ImageSave(ctx, []string{image.ID})
}

// loginFor returns what `docker login` stored for an image's registry.
func loginFor(reference string) (registry.AuthConfig, bool) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return registry.AuthConfig{}, false
	}
	found, err := authn.DefaultKeychain.Resolve(parsed.Context())
	if err != nil || found == authn.Anonymous {
		return registry.AuthConfig{}, false
	}
	auth, err := found.Authorization()
	if err != nil {
		return registry.AuthConfig{}, false
	}
	server := parsed.Context().RegistryStr()
	if server == name.DefaultRegistry {
		server = authn.DefaultAuthKey
	}
	return registry.AuthConfig{
		Username:      auth.Username,
		Password:      auth.Password,
		IdentityToken: auth.IdentityToken,
		RegistryToken: auth.RegistryToken,
		ServerAddress: server,
	}, true
}

// follow reads and closes an engine's messages, showing progress. It returns an excerpt of them.
func (e *Engine) follow(what string, messages io.ReadCloser) (string, error) {
	defer func() { _ = messages.Close() }()
	log := plaintext.NewExcerpt(2000)
	step := progress.Start(e.progress, what)
	defer step.Stop()
	decoder := json.NewDecoder(messages)
	for {
		var m struct {
			Stream, Status, Progress, Error string
			ErrorDetail                     struct{ Message string }
		}
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return log.String(), nil
		}
		if err != nil {
			return "", err
		}
		if failure := cmp.Or(m.ErrorDetail.Message, m.Error); failure != "" {
			return "", errors.New(strings.TrimSpace(failure + "\n" + log.String()))
		}
		_, _ = io.WriteString(log, m.Stream)
		_, _ = fmt.Fprintln(step, m.Stream, m.Status, m.Progress)
	}
}
