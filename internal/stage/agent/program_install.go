package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/task"
)

const (
	programDir = "/opt/reprise/program"
	// pythonDir has a folder of packages for each version of Python.
	pythonDir = "/opt/reprise/python"
	// printPythonVersion is Python source.
	printPythonVersion = `import sys; print("%d.%d" % sys.version_info[:2])`
)

var (
	architectures  = map[string]struct{ npm, wheel string }{"amd64": {"x64", "x86_64"}, "arm64": {"arm64", "aarch64"}}
	pythonVersion  = regexp.MustCompile(`^3\.\d+$`)
	urlCredentials = regexp.MustCompile(`://[^/\s]*@`)
)

func (p *program) Files(ctx context.Context, t *task.Task) (shares []task.Share, err error) {
	if p.Folder != "" || len(p.NPM) > 0 {
		dir, err := p.installFiles(ctx)
		if err != nil {
			return nil, err
		}
		shares = append(shares, task.Share{Source: dir, Target: programDir})
	}
	if len(p.Pip) == 0 {
		return shares, nil
	}
	// Only a running sandbox knows which Python an image or a recipe has.
	if t.Environment.Image == "" && t.Environment.Recipe == "" && t.Environment.Preset.Name == "" {
		if version := systemPython(ctx); version != "" {
			err = p.installWheels(ctx, version)
		}
	}
	dir, dirErr := cache.Entry("programs", p.wheelsEntry(), func(string) error { return nil })
	return append(shares, task.Share{Source: dir, Target: pythonDir}), cmp.Or(err, dirErr)
}

// installFiles returns the cached folder that holds the program's own folder and its npm packages.
func (p *program) installFiles(ctx context.Context) (string, error) {
	p.installing.Lock()
	defer p.installing.Unlock()
	folder, err := p.folderDigest()
	if err != nil {
		return "", err
	}
	return cache.Entry("programs", "files-"+shortDigest(folder, p.NPM, runtime.GOARCH), func(dir string) error {
		if len(p.NPM) > 0 {
			if err := p.installNPM(ctx, dir); err != nil {
				return err
			}
		}
		if p.Folder == "" {
			return nil
		}
		return os.CopyFS(dir, os.DirFS(p.Folder))
	})
}

// installNPM installs the npm packages into dir without running their scripts, and checks them against the pinned hashes.
func (p *program) installNPM(ctx context.Context, dir string) error {
	args := []string{
		"install", "--prefix", dir, "--ignore-scripts", "--package-lock", "--no-audit",
		"--no-fund", "--no-update-notifier", "--loglevel=error",
		// The packages are for the sandbox, which is Linux whatever the host is.
		"--force", "--os=linux", "--libc=glibc", "--cpu=" + architectures[runtime.GOARCH].npm,
	}
	wanted := map[string]Package{}
	for _, pkg := range p.NPM {
		if pkg.Arch == "" || pkg.Arch == runtime.GOARCH {
			name := cmp.Or(pkg.Name, exactPackage.FindStringSubmatch(pkg.Package)[1])
			wanted[name] = pkg
			args = append(args, name+"@npm:"+pkg.Package)
		}
	}
	if len(wanted) == 0 {
		return fmt.Errorf("%s has no npm package for %s; declare one under [agents.%s] in reprise.toml", p.name, runtime.GOARCH, p.name)
	}
	if _, err := exec.LookPath("npm"); err != nil {
		return fmt.Errorf("%s is installed with npm, which is not on the PATH; install Node.js with npm (on Debian, `apt install npm`)",
			p.name)
	}
	if err := p.runClient(ctx, "npm", "npm", args...); err != nil {
		return err
	}
	// npm has checked each download against the hash that it wrote here.
	var lock struct {
		Packages map[string]struct{ Integrity string }
	}
	lockFile := filepath.Join(dir, "package-lock.json")
	data, err := os.ReadFile(lockFile)
	if err := cmp.Or(err, json.Unmarshal(data, &lock)); err != nil {
		return fmt.Errorf("installing %s: reading what npm installed: %w", p.name, err)
	}
	for name, pkg := range wanted {
		if got := lock.Packages["node_modules/"+name].Integrity; pkg.Integrity != "" && got != pkg.Integrity {
			return fmt.Errorf("installing %s: %s has the hash %q, not the pinned %s; check your npm registry",
				p.name, pkg.Package, got, pkg.Integrity)
		}
	}
	// The lock holds the registry's address, which may have credentials in it.
	return errors.Join(os.Remove(lockFile), os.RemoveAll(filepath.Join(dir, "node_modules", ".package-lock.json")),
		os.Remove(filepath.Join(dir, "package.json")))
}

// wheelsEntry returns the name of the cache entry that holds the Python packages.
func (p *program) wheelsEntry() string { return "python-" + shortDigest(p.Pip, runtime.GOARCH) }

// pythonPackages returns the sandbox's path of the packages for its python3. They appear inside the mounted folder if they are new.
func (p *program) pythonPackages(ctx context.Context, s *Session) (string, error) {
	resume := s.Meter.Pause()
	defer resume()
	output := plaintext.NewExcerpt(500)
	_, err := s.Machine.Exec(ctx, sandbox.Command{
		Args:    []string{"python3", "-I", "-S", "-c", printPythonVersion},
		Stdout:  output,
		Timeout: time.Minute,
	})
	if err != nil {
		return "", err
	}
	version := strings.TrimSpace(output.String())
	if !pythonVersion.MatchString(version) {
		return "", fmt.Errorf("%s needs python3 in the sandbox; add it to the task's image, or to /usr/bin for a task without one", p.name)
	}
	return path.Join(pythonDir, version), p.installWheels(ctx, version)
}

// systemPythons are those that a sandbox of the host's own software finds, in its order.
var systemPythons = []string{"/usr/local/bin/python3", "/usr/bin/python3"}

// systemPython returns the version of the host's system Python, or "".
func systemPython(ctx context.Context) string {
	for _, python := range systemPythons {
		if version := askPython(ctx, python, printPythonVersion); version != "" {
			return version
		}
	}
	return ""
}

// askPython runs Python source on the host, and returns what it prints, or "" if it fails.
func askPython(ctx context.Context, python, source string) string {
	out, err := exec.CommandContext(ctx, python, "-c", "import sys; del sys.path[0]; "+source).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// findPip prefers a Python of the wanted version, since only that can compile the packages ahead of time.
func findPip(ctx context.Context, version string) (python string, matches bool) {
	for _, candidate := range slices.Concat([]string{"python3", "python" + version}, systemPythons) {
		switch askPython(ctx, candidate, "import pip; "+printPythonVersion) {
		case version:
			return candidate, true
		case "":
		default:
			python = cmp.Or(python, candidate)
		}
	}
	return python, false
}

// installWheels installs the Python packages for one version of Python into the cache, unless they are there.
func (p *program) installWheels(ctx context.Context, version string) error {
	p.installing.Lock()
	defer p.installing.Unlock()
	_, err := cache.Entry(filepath.Join("programs", p.wheelsEntry()), version, func(dir string) error {
		python, matches := findPip(ctx, version)
		if python == "" {
			return fmt.Errorf("%s is installed with pip, and no python3 here has it; "+
				"install Python with pip (on Debian, `apt install python3-pip`)", p.name)
		}
		requirements := filepath.Join(dir, "requirements.txt")
		arch := architectures[runtime.GOARCH].wheel
		if err := os.WriteFile(requirements, []byte(strings.Join(p.Pip, "\n")+"\n"), 0o644); err != nil {
			return err
		}
		// Wheels are only unpacked, whereas a source package would run its build on the host.
		args := []string{
			"-c", "import runpy, sys; del sys.path[0]; runpy.run_module('pip', run_name='__main__', alter_sys=True)",
			"install", "--quiet", "--no-input", "--disable-pip-version-check",
			"--only-binary=:all:", "--target", dir, "--requirement", requirements,
			"--python-version", version, "--implementation=cp", "--platform=manylinux2014_" + arch,
		}
		for glibc := 17; glibc <= 28; glibc++ {
			args = append(args, fmt.Sprintf("--platform=manylinux_2_%d_%s", glibc, arch))
		}
		if strings.Contains(p.Pip[0], "--hash=") {
			args = append(args, "--no-deps")
		}
		if !matches {
			args = append(args, "--no-compile")
		}
		return p.runClient(ctx, "pip for Python "+version, python, args...)
	})
	return err
}

// runClient runs npm or pip on the host. Credentials in URLs are removed from the output that an error quotes.
func (p *program) runClient(ctx context.Context, client, name string, args ...string) error {
	fmt.Fprintf(os.Stderr, "Installing %s with %s, once. This can take a few minutes.\n", strings.TrimSpace(p.name+" "+p.Version), client)
	output := plaintext.NewExcerpt(2000)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		said := urlCredentials.ReplaceAllString(plaintext.Printable(strings.TrimSpace(output.String())), "://")
		return cmp.Or(context.Cause(ctx), fmt.Errorf("installing %s with %s: %w\n%s", p.name, client, err, said))
	}
	return nil
}

// digestFolder covers names, contents, links and whether a file can be run.
func digestFolder(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	var parts []any
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		identify := evidence.HashFile
		if d.Type() == fs.ModeSymlink {
			identify = os.Readlink
		}
		content, err := identify(filepath.Join(dir, name))
		parts = append(parts, name, content, info.Mode()&(fs.ModeType|0o100))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("folder %s: %w; name a folder that holds the program", dir, err)
	}
	return shortDigest(parts...), nil
}
