package docker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/template"
	"github.com/containerd/errdefs"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox/registry"
)

// mirroredName is the engine's name for an image that came from a mirror. A name with a digest could not be given to it.
func mirroredName(reference string) string {
	return fmt.Sprintf("localhost/reprise-mirror:%.16x", sha256.Sum256([]byte(reference)))
}

// pullMirrored fetches an image from its mirror, and hands it to the engine. The engine
// is not left to pull it, since it would turn to the public registry in silence.
func (e *Engine) pullMirrored(ctx context.Context, reference string) (Image, error) {
	if image, err := e.Find(ctx, mirroredName(reference)); !errdefs.IsNotFound(err) {
		return image, err
	}
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return Image{}, err
	}
	tag, err := name.NewTag(mirroredName(reference))
	if err != nil {
		return Image{}, err
	}
	image, err := registry.Open(ctx, parsed)
	if err != nil {
		return Image{}, fmt.Errorf("pull the image %s: %w", reference, err)
	}
	archive, writer := io.Pipe()
	defer func() { _ = archive.Close() }()
	go func() { writer.CloseWithError(tarball.Write(tag, image, writer)) }()
	return e.loadFrom(ctx, reference, archive)
}

var (
	// imageUse matches a place where a Dockerfile names an image or a stage, in its second group.
	imageUse  = plaintext.Pattern(`(?im)(^\s*FROM\s+(?:--\S+\s+)*|^\s*COPY\s+(?:--\S+\s+)*--from=)(\S+)`)
	stageName = plaintext.Pattern(`(?im)^\s*FROM\s.*\sAS\s+(\S+)`)
	argument  = regexp.MustCompile(`(?im)^\s*ARG\s+(\w+)=(\S*)`)
)

// withMirroredBases pulls those of a Dockerfile's images that are to come from a mirror, and returns it with their names in the engine.
func (e *Engine) withMirroredBases(ctx context.Context, b Build, recipe []byte) ([]byte, error) {
	text := string(plaintext.Decode(recipe))
	notImages := []string{"scratch"}
	for _, stage := range stageName().FindAllStringSubmatch(text, -1) {
		notImages = append(notImages, strings.ToLower(stage[1]))
	}
	args := globalArgs(text, b.Args)
	for _, use := range slices.Backward(imageUse().FindAllStringSubmatchIndex(text, -1)) {
		reference := expand(text[use[4]:use[5]], args)
		if slices.Contains(notImages, strings.ToLower(reference)) || strings.Trim(reference, "0123456789") == "" {
			continue
		}
		if _, err := e.Find(ctx, reference); err == nil {
			continue
		}
		mirrored, err := registry.IsMirrored(reference)
		if err != nil {
			return nil, err
		}
		if !mirrored {
			continue
		}
		if _, err := e.Pull(ctx, reference); err != nil {
			return nil, err
		}
		text = text[:use[4]] + mirroredName(reference) + text[use[5]:]
		recipe = []byte(text)
	}
	return recipe, nil
}

// globalArgs returns the arguments that a Dockerfile's FROM lines can read: those given, and the defaults of the rest.
func globalArgs(dockerfile string, given map[string]string) map[string]string {
	if first := baseImage.FindStringIndex(dockerfile); first != nil {
		dockerfile = dockerfile[:first[0]]
	}
	args := map[string]string{}
	maps.Copy(args, given)
	for _, declared := range argument.FindAllStringSubmatch(dockerfile, -1) {
		if _, overridden := given[declared[1]]; !overridden {
			args[declared[1]] = expand(declared[2], args)
		}
	}
	return args
}

// expand fills arguments into a word of a Dockerfile. A word that cannot be read is left to the builder, as "".
func expand(word string, args map[string]string) string {
	lookup := func(name string) (string, bool) {
		value, set := args[name]
		return value, set
	}
	expanded, _ := template.SubstituteWithOptions(strings.Trim(word, `"'`), lookup, template.WithoutLogging)
	return expanded
}
