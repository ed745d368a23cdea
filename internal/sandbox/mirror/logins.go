package mirror

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// readLogins gives each mirror whose address holds no password its login from .netrc, or from apt's files in that format.
func (l *loader) readLogins() {
	for _, m := range l.Mirrors {
		if _, hasPassword := m.login.Password(); hasPassword {
			continue
		}
		files := []string{cmp.Or(os.Getenv("NETRC"), home(".netrc"))}
		if m.isApt() {
			parts, _ := filepath.Glob(cmp.Or(aptConfig()["AUTHPARTS"], "/etc/apt/auth.conf.d/") + "*.conf")
			files = append(append(parts, aptConfig()["AUTH"]), files...)
		}
		for _, file := range files {
			text, _ := os.ReadFile(file)
			if login := loginFor(m.address, string(text)); login != nil {
				m.login = login
				break
			}
		}
	}
}

// loginFor returns the first login in a .netrc whose machine is the address's. apt lets a machine have a scheme, a port and a path.
// The entry `default` is not used: it would send a password to a host that nobody named.
func loginFor(address *url.URL, netrc string) *url.Userinfo {
	var words []string
	for line := range strings.Lines(netrc) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	var entry map[string]string
	for i := 0; i+1 < len(words); i++ {
		key := words[i]
		if entry != nil && (key == "machine" || key == "default") {
			break
		}
		if key == "default" {
			continue
		}
		i++
		switch {
		case entry != nil:
			entry[key] = strings.Trim(words[i], `"`)
		case key == "machine" && isMachine(address, words[i]):
			entry = map[string]string{}
		}
	}
	if entry == nil {
		return nil
	}
	return url.UserPassword(entry["login"], entry["password"])
}

func isMachine(address *url.URL, machine string) bool {
	host, path, _ := strings.Cut(strings.TrimPrefix(machine, address.Scheme+"://"), "/")
	return (host == address.Host || host == address.Hostname()) && strings.HasPrefix(address.Path+"/", "/"+path)
}
