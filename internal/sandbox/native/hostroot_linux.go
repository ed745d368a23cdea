package native

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox/binds"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
)

const searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// installDirs are where, under /usr, installers add files. Parents come first.
var installDirs = []string{
	"bin", "lib", "local", "local/bin", "local/include", "local/lib", "local/share",
	"local/lib/python3*", "local/lib/python3*/*-packages",
}

// etcNames are the parts of /etc that programs need and that hold no secrets.
// Package managers' settings are left out because they often hold tokens.
var etcNames = []string{
	"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "timezone", "locale.alias",
	"os-release", "debian_version", "protocols", "services", "mime.types", "inputrc", "terminfo", "fonts",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates/extracted", "crypto-policies",
	"pki/ca-trust/extracted", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
	"python3*", "java*", "R", "texmf", "matplotlibrc", "ImageMagick-*", "octave.conf", "openmpi", "OpenCL",
}

// fontCache is fontconfig's index of the system's fonts. Without it, every replay that draws a figure first reads all of them.
const fontCache = "/var/cache/fontconfig"

// generatedEntries are the files and folders that a sandbox gets in place of the host's own.
var generatedEntries = []pid1.Entry{
	{Path: "/tmp", Mode: unix.S_IFDIR | 0o1777},
	{Path: "/var/tmp", Mode: unix.S_IFDIR | 0o1777},
	{Path: "/root", Mode: unix.S_IFDIR | 0o700},
	{Path: "/etc/mtab", Mode: unix.S_IFLNK, Content: "/proc/self/mounts"},
	textFile("/etc/passwd", "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"),
	textFile("/etc/group", "root:x:0:\nnogroup:x:65534:\n"),
	textFile("/etc/hosts", "127.0.0.1 localhost "+pid1.Hostname+"\n::1 localhost\n"),
	textFile("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
}

func textFile(path, content string) pid1.Entry {
	return pid1.Entry{Path: path, Mode: unix.S_IFREG | 0o644, Content: content}
}

// hostRoot is the rootSource that shows the host's system folders.
func hostRoot(hide []string) (pid1.Root, []string, error) {
	// Some sites keep home folders under /usr, and some system accounts call /usr/sbin home.
	home, err := binds.RealPath(os.Getenv("HOME"))
	if err == nil && os.Getenv("HOME") != "" && inside(home, filepath.SplitList(searchPath)) == nil {
		hide = append(slices.Clip(hide), home)
	}
	// reprise holds the solutions of its bundled tasks.
	if program, err := os.Executable(); err == nil {
		hide = append(slices.Clip(hide), program)
	}
	root := pid1.Root{Entries: slices.Clone(generatedEntries)}
	for _, path := range systemDirs {
		if err := show(&root, path, pid1.ThrowAway, hide); err != nil {
			return root, nil, err
		}
	}
	for _, path := range expand("/etc", etcNames) {
		if err := show(&root, "/etc/"+path, pid1.ReadOnly, hide); err != nil {
			return root, nil, err
		}
	}
	if err := show(&root, fontCache, pid1.ReadOnly, hide); err != nil {
		return root, nil, err
	}
	return root, []string{"PATH=" + searchPath, "HOME=/root", "USER=root", "LANG=C.UTF-8"}, nil
}

// show adds a host path to the root if it exists and anyone may read it:
// a folder as a mount, a link or file as a copy.
func show(root *pid1.Root, path string, access pid1.Access, hide []string) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&0o004 == 0 {
		return nil
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		root.Entries = append(root.Entries, pid1.Entry{Path: path, Mode: unix.S_IFLNK, Content: target})
		return err
	}
	if slices.ContainsFunc(hide, func(hidden string) bool { return hidden != "/" && inside(hidden, []string{path}) != nil }) {
		return nil
	}
	switch {
	case info.IsDir():
		m := pid1.Mount{Source: path, Target: path, Access: access, Hide: inside(path, hide)}
		if path == "/usr" {
			m.Own = openDirs(path, expand(path, installDirs))
		}
		root.Mounts = append(root.Mounts, m)
	case info.Mode().IsRegular():
		content, err := os.ReadFile(path)
		root.Entries = append(root.Entries, textFile(path, string(content)))
		return err
	}
	return nil
}

// expand replaces the patterns among names by their matches in dir.
func expand(dir string, names []string) (found []string) {
	listings := map[string][]fs.DirEntry{}
	for _, name := range names {
		if !strings.Contains(name, "*") {
			found = append(found, name)
			continue
		}
		parents := []string{filepath.Dir(name)}
		if strings.Contains(parents[0], "*") {
			parents = expand(dir, parents)
		}
		for _, parent := range parents {
			if listings[parent] == nil {
				listings[parent], _ = os.ReadDir(filepath.Join(dir, parent))
			}
			for _, entry := range listings[parent] {
				if ok, _ := filepath.Match(filepath.Base(name), entry.Name()); ok {
					found = append(found, filepath.Join(parent, entry.Name()))
				}
			}
		}
	}
	return found
}

// openDirs keeps those of names that, like their parents, are real folders that anyone may list.
func openDirs(dir string, names []string) (open []string) {
	for _, name := range names {
		info, err := os.Lstat(filepath.Join(dir, name))
		parent := filepath.Dir(name)
		if err == nil && info.IsDir() && info.Mode()&0o005 == 0o005 && (parent == "." || slices.Contains(open, parent)) {
			open = append(open, name)
		}
	}
	return open
}
