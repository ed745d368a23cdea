//go:build integration

package machine

import (
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/mirror"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// immutable matches the paths that a second trial must not download.
var immutable = regexp.MustCompile(`\.(whl|metadata|bz2|deb|txt)$|/by-hash/`)

// startMirror serves testdata/publish.sh's files over HTTPS behind a login, and makes that the user's mirror of everything.
func startMirror(t *testing.T) (server *httptest.Server, downloads *atomic.Int32) {
	script, err := filepath.Abs("testdata/publish.sh")
	must(t, err)
	publish := exec.Command("bash", script)
	publish.Dir = t.TempDir()
	if out, err := publish.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const commit = "0123456789012345678901234567890123456789"
	downloads = new(atomic.Int32)
	server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "canary" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if _, err := os.Stat(publish.Dir + r.URL.Path); err == nil && r.Method == http.MethodGet && immutable.MatchString(r.URL.Path) {
			downloads.Add(1)
		}
		if strings.HasPrefix(r.URL.Path, "/hub/") {
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte("payload\n"))))
			r.URL.Path = strings.Replace(r.URL.Path, commit, "main", 1)
		}
		http.FileServer(http.Dir(publish.Dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	home := sandboxtest.Folder(t, map[string]string{
		"ca.pem":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		".netrc":   "machine 127.0.0.1 login me password canary",
		"pip.conf": "[global]\nindex-url = " + server.URL + "/simple",
		".condarc": "channel_alias: " + server.URL + "/conda",
	})
	for name, value := range map[string]string{
		"HOME":                home,
		"REPRISE_CACHE":       t.TempDir(),
		"PIP_CERT":            home + "/ca.pem",
		"PIP_CONFIG_FILE":     home + "/pip.conf",
		"PIP_INDEX_URL":       "",
		"CONDA_CHANNEL_ALIAS": "",
		"HF_ENDPOINT":         server.URL + "/hub",
		mirror.Variable:       "deb.debian.org/debian=" + server.URL + "/debian",
	} {
		t.Setenv(name, value)
	}
	return server, downloads
}

func TestIntegrationRealClientsUseTheMirrorAndTheCache(t *testing.T) {
	clients := os.Getenv("REPRISE_TEST_CLIENTS")
	micromamba, err := exec.LookPath("micromamba")
	if clients == "" || err != nil {
		t.Fatal("this needs micromamba, and what .ci/parts/packages.sh installs")
	}
	spec := Spec{Spec: sandbox.Spec{Workdir: "/tmp", Mounts: []sandbox.Mount{
		{Source: clients, Target: "/clients", ReadOnly: true}, {Source: micromamba, Target: "/micromamba", ReadOnly: true},
	}}}
	spec.Gateway.Policy = network.Policy{Mode: network.Allowlist, Hosts: []string{"127.0.0.1"}}
	const apt = `mkdir -p apt/{lists/partial,etc/apt.conf.d,etc/preferences.d}; touch apt/status
		echo 'deb [trusted=yes arch=all] http://deb.debian.org/debian stable main' >apt/etc/sources.list
		set -- -o Dir::Etc=/tmp/apt/etc -o Dir::State=/tmp/apt -o Dir::State::status=/tmp/apt/status -o Dir::Cache=/tmp/apt \
			-o APT::Sandbox::User=root
		apt-get "$@" update; apt-get "$@" download tiny; dpkg-deb -x tiny*.deb got`
	for name, c := range map[string]struct{ script, traced string }{
		"pip": {`/usr/bin/python3 -m pip install --target got tiny`, "https://pypi.org/simple/tiny/tiny-1.0-py3-none-any.whl"},
		"uv": {
			`printf '[project]\nname="p"\nversion="1"\nrequires-python=">=3"\ndependencies=["tiny"]' >pyproject.toml
			/clients/bin/uv sync; grep 'registry = "https://pypi.org/simple"' uv.lock; ln -s .venv/lib/*/site-packages got`,
			"https://pypi.org/simple/tiny/tiny-1.0-py3-none-any.whl",
		},
		"micromamba": {
			`/micromamba create -y -r /tmp/root -p /tmp/got -c lab tiny`,
			"https://conda.anaconda.org/lab/noarch/tiny-1.0-0.tar.bz2",
		},
		"apt": {apt, "http://deb.debian.org/debian/pool/main/tiny_1.0+a~b_all.deb"},
		// as sudo runs it
		"apt without variables": {"unset http_proxy HTTP_PROXY\n" + apt, "http://deb.debian.org/debian/dists/stable/Release"},
		"huggingface_hub": {
			`/clients/bin/python -c 'import huggingface_hub as h; h.hf_hub_download("lab/tiny", "file.txt", local_dir="got")'`,
			"https://huggingface.co/lab/tiny/resolve/main/file.txt",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, downloads := startMirror(t)
			for _, first := range []bool{true, false} {
				rec := &modeltest.Trace{}
				spec.Gateway.Trace = rec
				got := output(t, start(t, spec), "set -e; env\n"+c.script+"\ncat got/file.txt")
				recorded := fmt.Sprint(modeltest.Recorded[trace.Network](rec), modeltest.Recorded[trace.Note](rec))
				if !strings.HasSuffix(got, "payload") || !strings.Contains(recorded, c.traced+" true }") ||
					strings.Contains(got+recorded, "canary") {
					t.Fatalf("it printed:\n%s\nand the trace has %s", got, recorded)
				}
				if count := downloads.Swap(0); (count > 0) != first {
					t.Errorf("%d downloads, in the first trial: %v; the trace has %s", count, first, recorded)
				}
			}
		})
	}
}

func TestIntegrationAMirrorThatIsDownIsOurFault(t *testing.T) {
	server, _ := startMirror(t)
	if errs := mirror.Check(t.Context()); len(errs) != 0 {
		t.Error(errs)
	}
	m := start(t, Spec{Gateway: gateway.Config{Policy: network.Policy{Mode: network.Allowlist, Hosts: []string{"pypi.org"}}}})
	server.Close()
	_, err := m.Exec(t.Context(), sandbox.Shell(`/usr/bin/python3 -m pip download --retries 0 --timeout 1 -d /tmp tiny; true`))
	if !errors.Is(err, mirror.ErrUnusable) || !strings.Contains(err.Error(), "pip.conf") {
		t.Errorf("got %v", err)
	}
	if errs := mirror.Check(t.Context()); len(errs) != 4 {
		t.Errorf("the check gave %v", errs)
	}
}
