//go:build integration

package gateway

import (
	"archive/zip"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// publish fills a folder with a file, a git repository and a conda channel.
const publish = `
echo payload > file.txt
git init -q source && cp file.txt source && git -C source add . && git -C source -c user.name=t -c user.email=t@example.com commit -qm one
git clone -q --bare source repo.git && git -C repo.git update-server-info
mkdir -p package/info channel/noarch && cp file.txt package && echo file.txt > package/info/files
fields='"name":"tiny","version":"1.0","build":"0","build_number":0,"depends":[],"subdir":"noarch","noarch":"generic"'
echo "{$fields}" > package/info/index.json
tar -C package -cjf channel/noarch/tiny-1.0-0.tar.bz2 info file.txt
size=$(wc -c < channel/noarch/tiny-1.0-0.tar.bz2) sum=$(sha256sum channel/noarch/tiny-1.0-0.tar.bz2 | cut -c1-64)
echo "{\"packages\":{\"tiny-1.0-0.tar.bz2\":{$fields,\"size\":$size,\"sha256\":\"$sum\"}}}" > channel/noarch/repodata.json
`

func shell(t *testing.T, dir, script string, env ...string) ([]byte, error) {
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(env, "PATH="+os.Getenv("PATH"), "HOME="+dir, "GIT_CONFIG_NOSYSTEM=1", "PIP_CONFIG_FILE="+os.DevNull)
	return cmd.CombinedOutput()
}

func writeWheel(t *testing.T, dir string) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	f, err := os.Create(filepath.Join(dir, "tiny-1.0-py3-none-any.whl"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	archive := zip.NewWriter(f)
	for name, text := range map[string]string{
		"file.txt": "payload\n", "tiny-1.0.dist-info/RECORD": "",
		"tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
		"tiny-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	} {
		w, _ := archive.Create(name)
		_, _ = io.WriteString(w, text)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestIntegrationRealProgramsFetchThroughTheProxy(t *testing.T) {
	site := t.TempDir()
	if out, err := shell(t, site, publish); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	writeWheel(t, filepath.Join(site, "simple", "tiny"))
	plain := httptest.NewServer(http.FileServer(http.Dir(site)))
	secure := httptest.NewTLSServer(http.FileServer(http.Dir(site)))
	defer plain.Close()
	defer secure.Close()
	ca := filepath.Join(site, "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o644); err != nil {
		t.Fatal(err)
	}
	// The test certificate is for this name, which only the gateway's make-believe network leads to the servers.
	const host = "reprise.example.com"
	hostTable[host] = "203.0.113.10"
	defer delete(hostTable, host)

	for program, script := range map[string]string{
		"curl": `curl -fsS --cacert "$CA" --create-dirs -o got/file.txt "$SITE/file.txt"`,
		"git":  `git -c http.sslCAInfo="$CA" clone -q "$SITE/repo.git" got`,
		"pip": `python3 -m pip install -q --disable-pip-version-check --retries 0 --cert "$CA" --trusted-host ` + host +
			`:80 --index-url "$SITE/simple/" --target got tiny`,
		"micromamba": `MAMBA_MAX_RETRIES=0 micromamba create -qy --no-rc -r "$PWD/root" -p "$PWD/got" --ssl-verify "$CA" ` +
			`--override-channels -c "$SITE/channel" tiny`,
	} {
		for address, server := range map[string]*httptest.Server{"http://" + host + ":80": plain, "https://" + host: secure} {
			for _, allowed := range []bool{true, false} {
				policy := network.Policy{Mode: network.Allowlist, Hosts: []string{"a.test"}}
				if allowed {
					policy.Hosts = []string{host}
				}
				g, rec := (&world{server: server}).start(t, policy)
				dir := t.TempDir()
				out, err := shell(t, dir, script, append(g.Env(), "SITE="+address, "CA="+ca)...)
				got, _ := os.ReadFile(filepath.Join(dir, "got", "file.txt"))
				events := modeltest.Recorded[trace.Network](rec)
				if (err == nil) != allowed || (string(got) == "payload\n") != allowed || len(events) == 0 || events[0].Host != host ||
					events[0].Allowed != allowed {
					t.Errorf("%s from %s, allowed %v: %v, recorded %+v\n%s", program, address, allowed, err, events, out)
				}
			}
		}
	}
}
