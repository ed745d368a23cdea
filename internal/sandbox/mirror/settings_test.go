package mirror

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// configure gives the test a home folder with these files, and no variables but these. HOME in either stands for that folder.
func configure(t *testing.T, files map[string]string, env ...string) {
	dir := t.TempDir()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "PATH" && name != "TMPDIR" {
			t.Setenv(name, "")
		}
	}
	all := map[string]string{"apt.conf": `Dir::Etc "HOME/apt/";`}
	for name, text := range files {
		all[name] += text
	}
	for name, text := range all {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "HOME", dir)), 0o644))
	}
	for _, variable := range append([]string{"HOME=HOME", "APT_CONFIG=HOME/apt.conf", "REPRISE_CACHE=HOME/cache"}, env...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, strings.ReplaceAll(value, "HOME", dir))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMirrors(t *testing.T, want ...string) *Settings {
	t.Helper()
	settings, err := Load()
	must(t, err)
	var got []string
	for _, m := range settings.Mirrors {
		line := m.Place + "=" + m.address.String()
		if m.login != nil {
			line += " as " + m.login.String()
		}
		if m.proxy != nil {
			line += " via " + m.proxy.Host
		}
		if m.unverified {
			line += " unverified"
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return settings
}

func TestPythonSettings(t *testing.T) {
	files := map[string]string{
		".pip/pip.conf": "[global]\nindex-url = https://old.test/simple",
		".config/pip/pip.conf": "[global]\nindex_url: https://pip.test/simple/\n# a comment\nextra-index-url =\n  https://a.test/x\n" +
			"  https://u:p@b.test\n[install]\ntrusted-host = a.test\n",
		".config/uv/uv.toml": "[[index]]\nurl = 'https://uv.test'\ndefault = true\n[[index]]\nurl = 'https://a.test/x/'\n" +
			"[[index]]\nurl = 'https://explicit.test'\nexplicit = true",
		".netrc": "machine other.test login x password y\nmachine pip.test\n login me\n password secret\ndefault login any password any",
	}
	extras := []string{"pypi.org/extra/1=https://a.test/x unverified", "pypi.org/extra/2=https://b.test as u:p"}
	configure(t, files)
	wantMirrors(t, append([]string{"pypi.org/simple=https://pip.test/simple as me:secret"}, extras...)...)
	configure(t, files, "PIP_INDEX_URL=https://pypi.org/simple/")
	wantMirrors(t, extras...)
	configure(t, files, "PIP_CONFIG_FILE=/dev/null", "UV_INDEX=lab=https://lab.test/?a=b")
	wantMirrors(t, "pypi.org/extra/1=https://lab.test?a=b", "pypi.org/simple=https://uv.test", "pypi.org/extra/2=https://a.test/x")
	configure(t, files, "REPRISE_MIRRORS=only huggingface.co=http://hub.test", "HF_ENDPOINT=http://other.test")
	wantMirrors(t, "huggingface.co=http://hub.test")
}

func TestCondaSettings(t *testing.T) {
	configure(t, map[string]string{".condarc": `
channel_alias: https://overridden.test
channels: [defaults, "https://m.test/cloud/bioconda/", "https://own.test/lab", "file:///channel"]
default_channels: ["https://m.test/anaconda/pkgs/main", conda-forge]
custom_channels: {conda-forge: "https://m.test/t/${TOKEN}"}
ssl_verify: true
`}, "CONDA_CHANNEL_ALIAS=https://alias.test", "TOKEN=abc")
	settings := wantMirrors(t,
		"conda.anaconda.org=https://alias.test", "conda.anaconda.org/conda-forge=https://m.test/t/abc/conda-forge",
		"repo.anaconda.com/pkgs/main=https://m.test/anaconda/pkgs/main", "conda.anaconda.org/bioconda=https://m.test/cloud/bioconda")
	if got := fmt.Sprint(settings.condaDefaults); got != "[repo.anaconda.com/pkgs/main conda.anaconda.org/conda-forge]" {
		t.Errorf("the defaults are %s", got)
	}
}

func TestAptSettings(t *testing.T) {
	if _, err := exec.LookPath("apt-config"); err != nil {
		t.Skip("apt is not installed")
	}
	configure(t, map[string]string{
		"apt/sources.list": "# deb http://old.test/debian bookworm-updates main\ndeb [arch=amd64] https://m.test/debian " +
			"bookworm-updates main\n" +
			"deb http://security.debian.org/debian-security bookworm-security main\ndeb https://docker.test/debian bookworm stable\n",
		"apt/sources.list.d/u.sources": "URIs: http://off.test/ubuntu\nSuites: noble-updates\nEnabled: no\n\n" +
			"Types: deb\nURIs: mirror+file:HOME/list\nSuites: noble noble-updates\n",
		"list":                   "http://m.test/ubuntu/\tpriority:1\n",
		"apt/auth.conf.d/m.conf": "machine m.test/debian login me password secret",
	})
	wantMirrors(t, "deb.debian.org/debian=https://m.test/debian as me:secret", "archive.ubuntu.com/ubuntu=http://m.test/ubuntu")

	configure(t, map[string]string{"apt.conf": "\nAcquire::http { Proxy \"http://cacher.test:3142\"; };"})
	var want []string
	for _, host := range aptHosts {
		want = append(want, host+"=http://"+host+" via cacher.test:3142")
	}
	wantMirrors(t, want...)
}

func TestSettingsThatCannotBeFollowedAreErrorsWithoutSecrets(t *testing.T) {
	for variable, want := range map[string]string{
		"PIP_INDEX_URL=file:///secret/wheels":           "pypi.org/simple in PIP_INDEX_URL is not an http",
		"HF_ENDPOINT=https://me:secret@bad host":        "huggingface.co in HF_ENDPOINT",
		"PIP_NO_INDEX=1":                                "PIP_NO_INDEX allows pip no index",
		"REPRISE_MIRRORS=https://me:secret@mirror.test": "entry 1 of REPRISE_MIRRORS",
		"CONDARC=HOME/broken":                           "broken is not valid",
	} {
		configure(t, map[string]string{"broken": "channels: secret"}, variable)
		_, err := Load()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}

func TestCertificatesAreTakenWithoutKeys(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")}))
	configure(t, nil, "HF_ENDPOINT="+server.URL)
	if errs := Check(t.Context()); len(errs) != 1 || !strings.Contains(errs[0].Error(), "certificate") {
		t.Errorf("without the certificate: got %v", errs)
	}
	configure(t, map[string]string{"ca.pem": key + certificate, ".condarc": "ssl_verify: HOME/ca.pem"}, "HF_ENDPOINT="+server.URL)
	settings := wantMirrors(t, "huggingface.co="+server.URL)
	if text := string(settings.Certificates); !strings.Contains(text, certificate) || strings.Contains(text, "PRIVATE") {
		t.Error("the certificates lack the user's, or hold a key")
	}
	if errs := Check(t.Context()); len(errs) != 0 {
		t.Error(errs)
	}
}
