package users

import (
	_ "embed"
	"os"
	"path/filepath"
)

//go:embed sudo.sh
var sudo string

// A File is added to a sandbox's root.
type File struct {
	Path    string
	Mode    uint32
	Content string
}

// StandIns returns the files that let an image's usual tools work where root is the only user.
func StandIns(image string) (files []File) {
	has := func(path string) bool {
		_, err := os.Lstat(filepath.Join(image, path))
		return err == nil
	}
	if has("bin/sh") || has("usr/bin/sh") {
		// Before a real sudo on the PATH, which would drop the proxy's variables.
		files = append(files, File{Path: "/usr/local/bin/sudo", Mode: 0o755, Content: sudo})
	}
	if has("etc/apt") {
		// apt refuses to download unless it has become the user that this names.
		files = append(files, File{Path: "/etc/apt/apt.conf.d/00reprise", Mode: 0o644, Content: `APT::Sandbox::User "root";` + "\n"})
	}
	return files
}
