// Package registry opens images in their registries, or in the mirrors that the user has set up. Logins are used here, on the host.
package registry

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Platform is the one whose images run on this machine.
var Platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// Open returns an image, whose layers are fetched as they are read. If its registry has mirrors, only they are asked.
func Open(ctx context.Context, reference name.Reference) (v1.Image, error) {
	routes, err := routesTo(reference)
	if err != nil {
		return nil, err
	}
	options := []remote.Option{remote.WithContext(ctx), remote.WithPlatform(Platform), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
	if len(routes) == 0 {
		return remote.Image(reference, options...)
	}
	var failures []error
	for _, r := range routes {
		image, err := remote.Image(r.reference, options...)
		if err == nil {
			return image, nil
		}
		failures = append(failures, fmt.Errorf("the mirror %s, named in %s, did not give it: %w", r.Location, r.source, err))
	}
	return nil, fmt.Errorf("%w\nMend the mirror, or set %s=%s to use the registry itself", errors.Join(failures...), Variable, noMirrors)
}

// Config returns what an image sets for its containers. It fetches no layer.
func Config(ctx context.Context, image string) (v1.Config, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return v1.Config{}, err
	}
	opened, err := Open(ctx, reference)
	if err != nil {
		return v1.Config{}, err
	}
	file, err := opened.ConfigFile()
	if err != nil {
		return v1.Config{}, err
	}
	return file.Config, nil
}

// IsMirrored reports whether an image is to come from a mirror. A name that no registry could have is not.
func IsMirrored(image string) (bool, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return false, nil
	}
	routes, err := routesTo(reference)
	return len(routes) > 0, err
}
