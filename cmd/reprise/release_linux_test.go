//go:build integration && full

package main

import (
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

// TestFullInstall tags a copy of the working tree, installs it in each way that
// docs/guides/getting-started.md gives, and runs the classics.
// It needs root, to install the .deb and to become an ordinary user.
func TestFullInstall(t *testing.T) {
	goreleaser := os.Getenv("REPRISE_TEST_GORELEASER")
	if goreleaser == "" || os.Getuid() != 0 {
		t.Fatal("this needs root and REPRISE_TEST_GORELEASER; run .ci/full")
	}
	const number, tag = "0.99.1", "v0.99.1"
	work := publicDir(t)
	shell := func(t *testing.T, script string) string {
		t.Helper()
		cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
		// Go's default of stamping versions is restored. Without cgo and paths, all the builds share their objects.
		cmd.Env = append(os.Environ(), "GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0", "GIT_CONFIG_GLOBAL="+work+"/gitconfig",
			"WORK="+work, "MODULE="+ownModule, "TAG="+tag, "GORELEASER="+goreleaser)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s\n%v\n%s", script, err, out)
		}
		return string(out)
	}
	shell(t, `mkdir "$WORK/checkout"; cd ../..
		git -c safe.directory='*' ls-files -z --cached --others --exclude-standard |
			tar --null -T - --ignore-failed-read -c | tar -x --no-same-owner -C "$WORK/checkout"
		cd "$WORK/checkout"
		git config --global user.name test; git config --global user.email test@example.invalid
		git config --global "url.file://$WORK/checkout.insteadOf" "https://$MODULE"
		git init -q; git add -f .; git commit -qm test; git tag "$TAG"`)

	t.Run("Checkout", func(t *testing.T) {
		shell(t, `cd "$WORK/checkout"; GOBIN=$WORK/from-checkout go install ./cmd/reprise`)
		runClassics(t, work+"/from-checkout/reprise", tag)
	})
	t.Run("GitURL", func(t *testing.T) {
		// The made-up version stays out of the real module cache, which serves the dependencies.
		shell(t, `cd "$WORK"; proxy=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
			GOPROXY=$proxy GOMODCACHE=$WORK/modules GOSUMDB=off GOPRIVATE=$MODULE \
				GOBIN=$WORK/from-url go install "$MODULE/cmd/reprise@$TAG"`)
		runClassics(t, work+"/from-url/reprise", tag)
	})
	t.Run("SourceArchive", func(t *testing.T) {
		shell(t, `cd "$WORK"; git -C checkout archive --prefix=source/ "$TAG" | tar -x; `+
			`go -C source build -buildvcs=false -o "$WORK/from-source/reprise" ./cmd/reprise`)
		runClassics(t, work+"/from-source/reprise", tag)
	})

	shell(t, `cd "$WORK/checkout"; git remote add origin "git@github.com:${MODULE#github.com/}.git"; "$GORELEASER" check; `+
		`"$GORELEASER" release --clean --skip=publish --timeout 50m`)
	dist := work + "/checkout/dist/"
	checksums := readFile(t, dist+"checksums.txt")
	released := func(t *testing.T, name string) string {
		if line := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(readFile(t, dist+name))), name); !strings.Contains(checksums, line) {
			t.Errorf("checksums.txt lacks %s", line)
		}
		return dist + name
	}
	for _, platform := range []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"} {
		t.Run("Archive_"+platform, func(t *testing.T) {
			name := "reprise_" + number + "_" + platform
			archive := released(t, name+".tar.gz")
			program := filepath.Join(work, name, "reprise")
			shell(t, `cd "$WORK"; tar -xzf `+archive+`; cd `+name+
				`; ls LICENSE completions/reprise.{bash,zsh,fish} docs/guides/getting-started.md docs/images/*`)
			info, err := buildinfo.ReadFile(program)
			if err != nil {
				t.Fatal(err)
			}
			built := map[string]string{}
			for _, s := range info.Settings {
				built[s.Key] = s.Value
			}
			if built["GOOS"]+"_"+built["GOARCH"] != platform || built["CGO_ENABLED"] != "0" {
				t.Errorf("it was built with %v", built)
			}
			notices := readFile(t, filepath.Join(work, name, "THIRD_PARTY_NOTICES.txt"))
			for _, module := range info.Deps {
				if !strings.Contains(notices, "\n"+module.Path+": ") {
					t.Errorf("the notices lack %s", module.Path)
				}
			}
			t.Logf("%d modules; the binary has %d bytes, and the archive %d",
				len(info.Deps), len(readFile(t, program)), len(readFile(t, archive)))
			if platform == "linux_"+runtime.GOARCH {
				runClassics(t, program, tag)
			}
		})
	}
	t.Run("Deb", func(t *testing.T) {
		if _, err := os.Lstat("/usr/bin/reprise"); err == nil {
			t.Fatal("/usr/bin/reprise exists, and this test would replace it; remove it first")
		}
		released(t, "reprise_"+number+"_amd64.deb")
		released(t, "reprise_"+number+"_arm64.deb")
		t.Cleanup(func() { shell(t, "dpkg --purge reprise") })
		shell(t, "dpkg -i "+dist+"reprise_"+number+"_"+runtime.GOARCH+".deb")
		runClassics(t, "/usr/bin/reprise", tag)
		files := strings.Fields(shell(t, "dpkg -L reprise"))
		for _, name := range []string{
			"doc/reprise/copyright", "doc/reprise/THIRD_PARTY_NOTICES.txt", "zsh/vendor-completions/_reprise",
			"fish/vendor_completions.d/reprise.fish",
		} {
			if !slices.Contains(files, "/usr/share/"+name) {
				t.Errorf("the package lacks %s", name)
			}
		}
		completed := asUser(t, publicDir(t), "bash", "-c", `source /usr/share/bash-completion/bash_completion; _completion_loader reprise
			COMP_WORDS=(reprise run classics --agent ora) COMP_CWORD=4 COMP_LINE='reprise run classics --agent ora' COMP_POINT=32
			__start_reprise 2>/dev/null; echo "${COMPREPLY[*]}"`)
		if completed != "oracle\n" {
			t.Errorf("bash completes ora to %q", completed)
		}
	})
}

const nobody = 65534

// publicDir is a new folder that any user can enter.
func publicDir(t *testing.T) string {
	dir := t.TempDir()
	if err := cmp.Or(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// asUser runs a program as an ordinary user, in dir, with an empty home and nothing of our environment.
func asUser(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	home := publicDir(t)
	if err := cmp.Or(os.Chown(home, nobody, nobody), os.Chown(dir, nobody, nobody)); err != nil {
		t.Fatal(err)
	}
	var complaints strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
	cmd.Stderr = &complaints
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", program, args, err, out, &complaints)
	}
	return string(out)
}

func runClassics(t *testing.T, program, version string) {
	dir := publicDir(t)
	if got := gjson.Get(asUser(t, dir, program, "version", "--json"), "version").Str; got != version {
		t.Errorf("the version is %q, want %s", got, version)
	}
	job := gjson.Parse(asUser(t, dir, program, "run", "classics", "--agent", "oracle", "--json"))
	if job.Get("groups.0.reproduced").Int() != 6 {
		t.Errorf("not all six are reproduced: %s", job)
	}
	asUser(t, dir, program, "verify", job.Get("job").Str)
}
