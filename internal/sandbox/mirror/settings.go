// Package mirror serves Python, conda and apt packages and Hugging Face's files to sandboxes, from the user's mirrors
// and through a cache that all trials share.
//
// Programs in a sandbox ask for the public hosts by their own names, in plain HTTP, and the gateway hands those requests to a Front.
// So no mirror's address or login enters a sandbox, and an address that one sandbox writes into a lock file works in the next.
package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Variable names reprise's own setting: entries PLACE=URL, and the word "only" to leave the tools' own settings unread.
const Variable = "REPRISE_MIRRORS"

// The public places. A place is a host, with or without a path.
const (
	pypiHost      = "pypi.org"
	pypiFilesHost = "files.pythonhosted.org"
	pypiIndex     = pypiHost + "/simple"
	// pypiExtra, with a number after it, stands for one of the user's further indexes.
	pypiExtra    = pypiHost + "/extra/"
	hubHost      = "huggingface.co"
	condaHost    = "conda.anaconda.org"
	defaultsHost = "repo.anaconda.com"
)

var aptHosts = []string{"deb.debian.org", "security.debian.org", "archive.ubuntu.com", "security.ubuntu.com", "ports.ubuntu.com"}

var servedHosts = slices.Concat([]string{pypiHost, pypiFilesHost, hubHost, condaHost, defaultsHost}, aptHosts)

// A Mirror stands in for one public place.
type Mirror struct {
	// Place is what it stands in for, such as pypi.org/simple.
	Place string
	// Source names the variable or file that it comes from.
	Source string

	// address may hold a secret in its path or query, so only its host is ever shown.
	address *url.URL
	login   *url.Userinfo
	// proxy replaces the host's own.
	proxy *url.URL
	// unverified says that the user's settings turn the check of its certificate off.
	unverified bool
}

// Host returns the mirror's host name.
func (m *Mirror) Host() string { return strings.ToLower(m.address.Hostname()) }

// String describes the mirror without any secret.
func (m *Mirror) String() string {
	if m.proxy != nil {
		return fmt.Sprintf("the proxy %s for %s (from %s)", m.proxy.Host, m.Place, m.Source)
	}
	return fmt.Sprintf("the mirror %s for %s (from %s)", m.address.Host, m.Place, m.Source)
}

// Settings are the user's mirrors and certificates. The zero value has none.
type Settings struct {
	Mirrors []*Mirror
	// Certificates, in PEM, are all that this machine trusts. They are nil unless the user has named or added some.
	Certificates []byte

	// condaDefaults are the names of the channels that the user's `defaults` stands for.
	condaDefaults []string
}

// A loader collects settings. For each place, the mirror that is added first wins.
type loader struct {
	Settings
	// bundles are the files of certificates that the tools' settings name.
	bundles []string
	errs    []error
}

// Load reads the settings of pip, uv, conda, apt and Hugging Face from this process's variables and the usual files.
// It sends nothing. A setting that cannot be followed is an error.
func Load() (*Settings, error) {
	l := &loader{}
	if only := l.readOwn(); !only {
		l.readPip()
		l.readUV()
		l.readConda()
		l.readApt()
		l.add(hubHost, os.Getenv("HF_ENDPOINT"), "HF_ENDPOINT")
	}
	l.Mirrors = slices.DeleteFunc(l.Mirrors, (*Mirror).isPublic)
	l.readLogins()
	l.readCertificates()
	if err := errors.Join(l.errs...); err != nil {
		return nil, fmt.Errorf("%w; %s", err, otherwise)
	}
	return &l.Settings, nil
}

const otherwise = "correct that, or set " + Variable + "=only to use the public hosts"

// readOwn reads Variable, and reports whether it is to be the only source.
func (l *loader) readOwn() (only bool) {
	for i, entry := range strings.Fields(os.Getenv(Variable)) {
		place, address, paired := strings.Cut(entry, "=")
		place = strings.Trim(place, "/")
		host, _, _ := strings.Cut(place, "/")
		isIndex := host == pypiHost || host == pypiFilesHost
		switch {
		case entry == "only":
			only = true
		case !paired || address == "" || !slices.Contains(servedHosts, host) || isIndex && place != pypiIndex:
			l.fail("entry %d of %s is not PLACE=URL, with a place such as %s, %s, %s/conda-forge or deb.debian.org/debian",
				i+1, Variable, pypiIndex, hubHost, condaHost)
		default:
			l.add(place, address, Variable)
		}
	}
	return only
}

func (l *loader) fail(format string, args ...any) {
	l.errs = append(l.errs, fmt.Errorf(format, args...))
}

// add records a mirror, unless the address is empty or the place has one.
func (l *loader) add(place, address, source string) {
	if address == "" || l.has(place) {
		return
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		l.fail("the mirror for %s in %s is not an http or https address", place, source)
		return
	}
	m := &Mirror{Place: place, Source: source, address: u, login: u.User}
	u.User = nil
	u.Path = strings.TrimRight(u.Path, "/")
	u.RawPath = strings.TrimRight(u.RawPath, "/")
	l.Mirrors = append(l.Mirrors, m)
}

func (l *loader) has(place string) bool {
	return slices.ContainsFunc(l.Mirrors, func(m *Mirror) bool { return m.Place == place })
}

// isPublic reports whether a setting only spells out the public place.
func (m *Mirror) isPublic() bool {
	place := m.address.Host + m.address.Path
	return m.proxy == nil && m.login == nil && (place == m.Place || place == "pypi.python.org/simple")
}

// mirrorOf returns the mirror of the longest place that holds a public URL, if any, and the path below that place.
func (s *Settings) mirrorOf(public *url.URL) (best *Mirror, below string) {
	for _, m := range s.Mirrors {
		rest, within := strings.CutPrefix(public.Host+public.EscapedPath(), m.Place)
		if within && (rest == "" || rest[0] == '/') && (best == nil || len(m.Place) > len(best.Place)) {
			best, below = m, rest
		}
	}
	return best, below
}

// at returns the address of an escaped path below the mirror.
func (m *Mirror) at(below, query string) *url.URL {
	u := *m.address
	u.RawPath = u.EscapedPath() + below
	u.Path, _ = url.PathUnescape(u.RawPath) // Both parts come from parsed URLs.
	u.RawQuery = strings.Trim(query+"&"+u.RawQuery, "&")
	return &u
}

// home returns a path in the user's home folder.
func home(name string) string { return cmp.Or(os.Getenv("HOME"), "/nonexistent") + "/" + name }

// configHome returns a path in the user's folder of settings.
func configHome(name string) string {
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home(".config")) + "/" + name
}
