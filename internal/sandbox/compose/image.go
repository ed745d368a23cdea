package compose

import (
	"cmp"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// An Image says where the main service's image comes from. It is the zero value if the file does not.
type Image struct {
	// Name is set if the image is not built.
	Name string
	// The rest describe a build. Its paths are absolute.
	Context, Dockerfile, Target string
	Args                        map[string]string
}

// ErrOnlyCompose is the error for an image that is built from anything but a Dockerfile in the task.
var ErrOnlyCompose = errors.New("only Compose builds from dockerfile_inline or a URL; put a Dockerfile in the task")

// MainImage reads the image of a file's main service.
func MainImage(c sandbox.Compose) (Image, error) {
	f, err := open(sandbox.Spec{Compose: c})
	if err != nil {
		return Image{}, err
	}
	main := f.Services[sandbox.MainService]
	node, built := main["build"]
	if !built {
		name := f.text(main["image"])
		return Image{Name: name}, f.err
	}
	build := mapping{"context": node}
	if kind(node) != yaml.ScalarNode {
		build = f.mapping(node)
	}
	context := f.text(build["context"])
	if _, inline := build["dockerfile_inline"]; inline || strings.Contains(context, "://") {
		return Image{}, ErrOnlyCompose
	}
	image := Image{Context: f.hostPath(f.dir, context), Target: f.text(build["target"]), Args: f.settings(build["args"])}
	image.Dockerfile = f.hostPath(image.Context, cmp.Or(f.text(build["dockerfile"]), "Dockerfile"))
	return image, f.err
}
