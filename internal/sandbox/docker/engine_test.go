package docker

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestPodmanIsAskedForGPUsByCDI(t *testing.T) {
	for version, works := range map[string]bool{
		"4.9.3":     false,
		"5.3.2":     false,
		"":          false,
		"5.4.0":     true,
		"5.10.1":    true,
		"6.0.0-rc1": true,
	} {
		request, err := podmanGPUs(version, []string{"GPU-a", "GPU-b"})
		asked := fmt.Sprint(request.Driver, request.DeviceIDs) == "cdi[nvidia.com/gpu=GPU-a nvidia.com/gpu=GPU-b]"
		if asked != works || (err == nil) != works {
			t.Errorf("Podman %s: got %+v, %v", version, request, err)
		}
	}
}

func TestTheAPIVersionIsAgreed(t *testing.T) {
	for _, c := range []struct{ least, most, want string }{
		{"1.12", "1.41", "docker /v1.41/version"}, // Docker 20.10
		{"1.44", "1.52", "docker /v1.52/version"}, // Docker 29.0
		{"1.12", "1.39", "speaks no API from 1.40"},
		{"1.98", "1.99", "speaks no API from 1.40"},
	} {
		dir, err := os.MkdirTemp("", "engine") // a test's own folder can be too long for a socket
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		listener, err := net.Listen("unix", dir+"/s")
		if err != nil {
			t.Fatal(err)
		}
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(
			func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Api-Version", c.most)
				if asked, ok := strings.CutPrefix(r.URL.Path, "/v"); ok && (asked[:4] < c.least || asked[:4] > c.most) {
					w.WriteHeader(http.StatusBadRequest)
				}
				fmt.Fprintf(w, `{"Version":%q}`, r.URL.Path)
			})}}
		server.Start()
		t.Cleanup(server.Close)
		if about, err := New(Docker, "unix://"+dir+"/s", io.Discard).Ping(t.Context()); !strings.Contains(fmt.Sprint(about, err), c.want) {
			t.Errorf("API %s to %s: got %q, %v", c.least, c.most, about, err)
		}
	}
}
