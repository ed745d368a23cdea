package registry

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"

	"github.com/reprise-eval/reprise/internal/sandbox/registry/registrytest"
)

// configure replaces the user's and the machine's settings by these files.
func configure(t *testing.T, variable string, files map[string]string) {
	dir := t.TempDir()
	for name, text := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	systemDir = dir + "/etc"
	t.Setenv("HOME", dir)
	t.Setenv(Variable, variable)
	for _, name := range []string{"XDG_CONFIG_HOME", "CONTAINERS_REGISTRIES_CONF", "DOCKER_CONFIG"} {
		t.Setenv(name, "")
	}
}

var bothEngines = map[string]string{
	"etc/docker/daemon.json": `{"registry-mirrors": ["https://docker.test/", "http://second.test:5000"]}`,
	"etc/containers/registries.conf": `
		[[registry]]
		location = "quay.io"
		mirror = [{location = "digests.test", pull-from-mirror = "digest-only"}]
		[[registry]]
		location = "docker.io"
		[[registry]]
		prefix = "*.blocked.test"
		blocked = true`,
	"etc/containers/registries.conf.d/lab.conf": `registry = [{prefix = "docker.io/nvidia", location = "lab.test/gpu"}]`,
}

func TestImagesAreRoutedToMirrors(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct{ variable, image, want string }{
		{"", "ubuntu:24.04", "[docker.test/library/ubuntu:24.04 second.test:5000/library/ubuntu:24.04] <nil>"},
		{"", "nvidia/cuda:12", "[lab.test/gpu/cuda:12] <nil>"},
		{"", "nvidiax/cuda:12", "[docker.test/nvidiax/cuda:12 second.test:5000/nvidiax/cuda:12] <nil>"},
		{"", "quay.io/a/b:1", "[] <nil>"},
		{"", "quay.io/a/b" + digest, "[digests.test/a/b" + digest + "] <nil>"},
		{"", "x.blocked.test/a/b", "blocks x.blocked.test"},
		{"own.test/hub, ghcr.io=http://own.test/gh", "nvidia/cuda:12", "[own.test/hub/nvidia/cuda:12] <nil>"},
		{"own.test/hub, ghcr.io=http://own.test/gh", "ghcr.io/a/b:1", "[own.test/gh/a/b:1] <nil>"},
		{"none", "ubuntu", "[] <nil>"},
		{"mirror", "ubuntu", "needs a host with a dot"},
		{"https://me:secret@own.test", "ubuntu", "holds a login"},
	} {
		configure(t, c.variable, bothEngines)
		reference, _ := name.ParseReference(c.image)
		routes, err := routesTo(reference)
		var names []string
		for _, r := range routes {
			names = append(names, r.reference.String())
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s with %q: got %s", c.image, c.variable, got)
		}
	}
	configure(t, "", map[string]string{".config/containers/registries.conf": "[[registry"})
	if _, err := IsMirrored("ubuntu"); err == nil || !strings.Contains(err.Error(), "registries.conf") {
		t.Errorf("with a damaged file: got %v", err)
	}
}

func TestOnlyTheMirrorIsAsked(t *testing.T) {
	origin := registrytest.Start(t)
	origin.Push(t, "lab/tool:1", empty.Image)
	behind := registrytest.Start(t)
	address, _ := url.Parse(behind.URL)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(address).ServeHTTP(w, r)
	}))
	defer mirror.Close()
	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, mirror.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("me:secret")))
	configure(t, origin.Host+"="+mirror.URL, map[string]string{".docker/config.json": login})
	reference, _ := name.ParseReference(origin.Host + "/lab/tool:1")
	before := origin.Requests.Load()

	if _, err := Open(t.Context(), reference); err == nil || !strings.Contains(err.Error(), "named in "+Variable) {
		t.Errorf("from a mirror that lacks it: got %v", err)
	}
	behind.Push(t, "lab/tool:1", empty.Image)
	if _, err := Open(t.Context(), reference); err != nil {
		t.Errorf("from a mirror that has it: got %v", err)
	}
	if origin.Requests.Load() != before {
		t.Error("the registry itself was asked")
	}
}
