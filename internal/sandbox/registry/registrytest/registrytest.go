// Package registrytest gives tests a registry on loopback that stands in for Docker Hub.
package registrytest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	server "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A Registry is a running one.
type Registry struct {
	// Host is its address, and URL the same as a mirror is named.
	Host, URL string
	// Requests counts those that it has answered.
	Requests atomic.Int32
}

// Start starts a registry, which ends with the test.
func Start(tb testing.TB) *Registry {
	r := &Registry{}
	handler := server.New(server.Logger(log.New(io.Discard, "", 0)))
	running := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.Requests.Add(1)
		handler.ServeHTTP(w, request)
	}))
	tb.Cleanup(running.Close)
	r.Host = running.Listener.Addr().String()
	r.URL = running.URL
	return r
}

// Push adds an image under the name that it has on Docker Hub.
func (r *Registry) Push(tb testing.TB, reference string, image v1.Image) {
	tb.Helper()
	public, err := name.NewTag(reference)
	must(tb, err)
	here, err := name.NewTag(r.Host + "/" + public.RepositoryStr() + ":" + public.TagStr())
	must(tb, err)
	must(tb, remote.Write(here, image))
}

// Image returns an image of the root file system in an archive.
func Image(tb testing.TB, root string) v1.Image {
	tb.Helper()
	layer, err := os.ReadFile(root)
	must(tb, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: runtime.GOARCH,
		RootFS:       v1.RootFS{Type: "layers"},
	})
	must(tb, err)
	image, err = mutate.AppendLayers(mutate.MediaType(image, types.DockerManifestSchema2),
		static.NewLayer(layer, types.DockerUncompressedLayer))
	must(tb, err)
	return image
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
