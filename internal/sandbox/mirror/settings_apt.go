package mirror

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// An aptSource is one archive and suite of a list of sources.
type aptSource struct{ address, suite, file string }

// readApt reads apt's sources and proxy.
func (l *loader) readApt() {
	config := aptConfig()
	files := []string{config["LIST"]}
	if config["PARTS"] != "" {
		lists, _ := filepath.Glob(config["PARTS"] + "*.list")
		stanzas, _ := filepath.Glob(config["PARTS"] + "*.sources")
		files = slices.Concat(files, lists, stanzas)
	}
	for _, file := range files {
		for _, source := range readAptSources(file) {
			l.addAptSource(source)
		}
	}
	if proxy := config["PROXY"]; proxy != "" && proxy != "DIRECT" && proxy != "false" {
		l.addAptProxy(proxy)
	}
}

// aptConfigs holds what apt-config printed for each value of APT_CONFIG, which saves each sandbox a process.
var aptConfigs sync.Map

var aptAssignment = plaintext.Pattern(`(?m)^(\w+)='(.*)'$`)

// aptConfig asks apt where its sources and logins are, and for its proxy. The answer is empty on a machine without apt.
func aptConfig() map[string]string {
	key := os.Getenv("APT_CONFIG")
	if known, ok := aptConfigs.Load(key); ok {
		return known.(map[string]string)
	}
	printed, _ := exec.Command("apt-config", "shell", "LIST", "Dir::Etc::sourcelist/f", "PARTS", "Dir::Etc::sourceparts/d",
		"AUTH", "Dir::Etc::netrc/f", "AUTHPARTS", "Dir::Etc::netrcparts/d", "PROXY", "Acquire::http::Proxy").Output()
	config := map[string]string{}
	for _, m := range aptAssignment().FindAllStringSubmatch(string(printed), -1) {
		config[m[1]] = m[2]
	}
	aptConfigs.Store(key, config)
	return config
}

var aptLine = plaintext.Pattern(`(?m)^[ \t]*deb[ \t]+(?:\[[^]\n]*\][ \t]*)?(\S+)[ \t]+(\S+)`)

// readAptSources reads a list of sources in either of apt's formats.
func readAptSources(file string) (sources []aptSource) {
	text, _ := os.ReadFile(file)
	if !strings.HasSuffix(file, ".sources") {
		for _, m := range aptLine().FindAllStringSubmatch(string(text), -1) {
			sources = append(sources, aptSource{m[1], m[2], file})
		}
		return sources
	}
	for stanza := range strings.SplitSeq(string(text), "\n\n") {
		fields := parseINI(stanza)
		if fields[".enabled"] == "no" {
			continue
		}
		for address := range strings.FieldsSeq(fields[".uris"]) {
			for suite := range strings.FieldsSeq(fields[".suites"]) {
				sources = append(sources, aptSource{address, suite, file})
			}
		}
	}
	return sources
}

var debianReleases = []string{"buster", "bullseye", "bookworm", "trixie", "forky", "duke", "stable", "oldstable", "testing"}

// addAptSource adds a source that is a distribution's own archive. Only those have suites such as bookworm-updates and noble-security.
func (l *loader) addAptSource(source aptSource) {
	release, pocket, _ := strings.Cut(source.suite, "-")
	debian := slices.Contains(debianReleases, release)
	address := firstOfMirrorList(source.address)
	var places []string
	switch {
	case pocket != "updates" && pocket != "security":
	case debian && pocket == "updates":
		places = []string{"deb.debian.org/debian"}
	case debian:
		places = []string{"deb.debian.org/debian-security", "security.debian.org/debian-security"}
	case !strings.Contains(address, "ubuntu"): // another distribution's
	case strings.Contains(address, "ubuntu-ports"):
		places = []string{"ports.ubuntu.com/ubuntu-ports"}
	case pocket == "updates":
		places = []string{"archive.ubuntu.com/ubuntu"}
	default:
		places = []string{"security.ubuntu.com/ubuntu"}
	}
	if u, err := url.Parse(address); err == nil && slices.Contains(aptHosts, u.Host) {
		return
	}
	for _, place := range places {
		l.add(place, address, source.file)
	}
}

// firstOfMirrorList returns the first address in the file that a source such as mirror+file:/etc/apt/mirrors.txt names.
// It returns any other address as it is.
func firstOfMirrorList(address string) string {
	if file, isList := strings.CutPrefix(address, "mirror+file:"); isList {
		text, _ := os.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(line, "#") {
				return fields[0]
			}
		}
	}
	return address
}

// addAptProxy sends all of apt's plain HTTP through a proxy.
func (l *loader) addAptProxy(address string) {
	const source = "apt's Acquire::http::Proxy"
	proxy, err := url.Parse(address)
	if err != nil || proxy.Hostname() == "" {
		l.fail("%s is not an address", source)
		return
	}
	for _, host := range aptHosts {
		l.add(host, "http://"+host, source)
	}
	for _, m := range l.Mirrors {
		if m.isApt() && m.Source != Variable && m.address.Scheme == "http" {
			m.proxy = proxy
		}
	}
}

func (m *Mirror) isApt() bool {
	host, _, _ := strings.Cut(m.Place, "/")
	return slices.Contains(aptHosts, host)
}
