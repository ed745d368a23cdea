package docker

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// A Dockerfile from Windows has the same bases, and goes to the same builder.
func FuzzDockerfiles(f *testing.F) {
	f.Add("FROM --platform=linux/amd64 a AS b\nfrom c\nRUN cat <<E\nE\n")
	f.Add("# syntax=docker/dockerfile:1\nFROM a\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(strings.ToValidUTF8(text, ""), "\r", "")
		bases, buildKit := scanDockerfile([]byte(text))
		if got, gotBuildKit := scanDockerfile([]byte("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"))); !slices.Equal(got, bases) ||
			gotBuildKit != buildKit {
			t.Errorf("%q, %t became %q, %t", bases, buildKit, got, gotBuildKit)
		}
	})
}

// A project that is accepted has no published port, no privilege and only internal networks. No engine is used.
func FuzzCompose(f *testing.F) {
	f.Add(`{"services": {"main": {"ports": ["80"], "container_name": "m", "networks": {"n": null}}, "db": {"network_mode": ` +
		`"host", "privileged": false}}, "volumes": {"v": null}}`)
	f.Add(`{"services": {"main": {"env_file": [{"path": ".env"}], "cap_add": ["CHOWN"], "deploy": {"resources": 1}}}}`)
	dir := filepath.Join(f.TempDir(), "environment")
	spec := sandbox.Spec{Compose: sandbox.Compose{File: filepath.Join(dir, "docker-compose.yaml")}}
	f.Fuzz(func(t *testing.T, text string) {
		if os.MkdirAll(dir, 0o755) != nil || os.WriteFile(spec.Compose.File, []byte(text), 0o600) != nil {
			t.Fatal("cannot write the file")
		}
		var p project
		if checkReads(spec) != nil || json.Unmarshal([]byte(text), &p) != nil {
			return
		}
		for _, service := range p.Services {
			if service == nil { // which `compose config` never prints
				return
			}
		}
		if p.confine("id", spec) != nil {
			return
		}
		for name, service := range p.Services {
			if service["ports"] != nil || service["privileged"] == true || service["network_mode"] == "host" {
				t.Errorf("%s is %v", name, service)
			}
		}
		for name, network := range p.Networks {
			if network["internal"] != true {
				t.Errorf("%s is %v", name, network)
			}
		}
	})
}
