package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/pelletier/go-toml/v2"
)

// Variable lists mirrors, each as [REGISTRY=]ADDRESS, with commas between. REGISTRY defaults to Docker Hub.
const Variable = "REPRISE_REGISTRY_MIRROR"

// noMirrors is the value of Variable that turns off Docker's and Podman's mirrors too.
const noMirrors = "none"

const dockerHub = "docker.io"

// systemDir holds the machine's own settings. Tests replace it.
var systemDir = "/etc"

// A rule sends the images whose names begin with a prefix to other places. Its fields are those of Podman's registries.conf.
type rule struct {
	Prefix   string   `toml:"prefix,omitempty"`
	Location string   `toml:"location,omitempty"`
	Insecure bool     `toml:"insecure,omitempty"`
	Blocked  bool     `toml:"blocked,omitempty"`
	ByDigest bool     `toml:"mirror-by-digest-only,omitempty"`
	Mirrors  []mirror `toml:"mirror,omitempty"`
	// source is the file or variable that has the rule.
	source string
}

type mirror struct {
	Location string `toml:"location"`
	Insecure bool   `toml:"insecure,omitempty"`
	// Pulls is "digest-only" or "tag-only" if the mirror is not for every image.
	Pulls string `toml:"pull-from-mirror,omitempty"`
}

// A route is an image's name in a mirror.
type route struct {
	mirror
	reference name.Reference
	source    string
}

// routesTo returns the places to take an image from, in order. If there are none, that is its own registry.
func routesTo(reference name.Reference) ([]route, error) {
	if os.Getenv(Variable) == noMirrors {
		return nil, nil
	}
	for _, read := range []func() ([]rule, error){variableRules, podmanRules, dockerRules} {
		rules, err := read()
		if err != nil {
			return nil, err
		}
		routes, err := applyRules(rules, reference)
		if err != nil || len(routes) > 0 {
			return routes, err
		}
	}
	return nil, nil
}

// applyRules follows the rule with the longest prefix of an image's name, and of equal ones the last.
func applyRules(rules []rule, reference name.Reference) ([]route, error) {
	host := reference.Context().RegistryStr()
	if host == name.DefaultRegistry {
		host = dockerHub
	}
	repository := host + "/" + reference.Context().RepositoryStr()
	var best rule
	for _, r := range rules {
		if domain, ok := strings.CutPrefix(r.Prefix, "*"); ok && strings.HasSuffix(host, domain) && best.Prefix == "" {
			r.Prefix = host
		}
		if strings.HasPrefix(repository+"/", r.Prefix+"/") && len(r.Prefix) >= len(best.Prefix) {
			best = r
		}
	}
	if best.Blocked {
		return nil, fmt.Errorf("%s blocks %s", best.source, best.Prefix)
	}
	_, byDigest := reference.(name.Digest)
	rest := strings.TrimPrefix(repository, best.Prefix) + ":" + reference.Identifier()
	if byDigest {
		rest = strings.TrimPrefix(repository, best.Prefix) + "@" + reference.Identifier()
	}
	var routes []route
	for _, m := range best.places(byDigest) {
		var options []name.Option
		if m.Insecure {
			options = append(options, name.Insecure)
		}
		there, err := name.ParseReference(m.Location+rest, options...)
		if err != nil {
			return nil, fmt.Errorf("%s names a mirror of %s that is no registry's address", best.source, best.Prefix)
		}
		routes = append(routes, route{mirror: m, reference: there, source: best.source})
	}
	return routes, nil
}

// places lists the rule's mirrors for an image that is named by its digest, or by a tag.
func (r rule) places(byDigest bool) []mirror {
	places := slices.DeleteFunc(slices.Clone(r.Mirrors), func(m mirror) bool {
		if byDigest {
			return m.Pulls == "tag-only"
		}
		return r.ByDigest || m.Pulls == "digest-only"
	})
	if r.Location != "" && r.Location != r.Prefix {
		places = append(places, mirror{Location: r.Location, Insecure: r.Insecure})
	}
	return places
}

func variableRules() ([]rule, error) {
	var rules []rule
	for _, entry := range strings.FieldsFunc(os.Getenv(Variable), func(r rune) bool { return r == ',' || r == ' ' }) {
		prefix, address, named := strings.Cut(entry, "=")
		if !named {
			prefix = dockerHub
			address = entry
		}
		m, err := mirrorAt(address, Variable)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(rules, func(r rule) bool { return r.Prefix == prefix })
		if i < 0 {
			i = len(rules)
			rules = append(rules, rule{Prefix: prefix, source: Variable})
		}
		rules[i].Mirrors = append(rules[i].Mirrors, m)
	}
	return rules, nil
}

// mirrorAt reads a mirror's address, which may have a scheme and a path.
func mirrorAt(address, source string) (mirror, error) {
	if strings.Contains(address, "@") {
		return mirror{}, fmt.Errorf("a mirror's address in %s holds a login; remove it, and use `docker login` or `podman login`", source)
	}
	location, plain := strings.CutPrefix(strings.TrimPrefix(address, "https://"), "http://")
	location = strings.TrimRight(location, "/")
	host, _, _ := strings.Cut(location, "/")
	// Any other word would be taken for an account on Docker Hub.
	if !strings.ContainsAny(host, ".:") {
		return mirror{}, fmt.Errorf("the mirror %q in %s needs a host with a dot or a port", address, source)
	}
	return mirror{Location: location, Insecure: plain}, nil
}

// dockerRules reads the first daemon.json that has mirrors. They are all for Docker Hub.
func dockerRules() ([]rule, error) {
	home, _ := os.UserHomeDir()
	for _, dir := range []string{filepath.Join(configDir(), "docker"), filepath.Join(home, ".docker"), filepath.Join(systemDir, "docker")} {
		file := filepath.Join(dir, "daemon.json")
		var settings struct {
			Mirrors []string `json:"registry-mirrors"`
		}
		if err := readSettings(file, json.Unmarshal, &settings); err != nil {
			return nil, err
		}
		found := rule{Prefix: dockerHub, source: file}
		for _, address := range settings.Mirrors {
			m, err := mirrorAt(address, file)
			if err != nil {
				return nil, err
			}
			found.Mirrors = append(found.Mirrors, m)
		}
		if len(found.Mirrors) > 0 {
			return []rule{found}, nil
		}
	}
	return nil, nil
}

// podmanRules reads registries.conf, and then the files that add to it.
func podmanRules() ([]rule, error) {
	own := filepath.Join(configDir(), "containers/registries.conf")
	system := filepath.Join(systemDir, "containers/registries.conf")
	files := []string{system}
	folders := []string{system + ".d", own + ".d"}
	if _, err := os.Stat(own); err == nil {
		files[0] = own
		folders = folders[1:]
	}
	files[0] = cmp.Or(os.Getenv("CONTAINERS_REGISTRIES_CONF"), files[0])
	for _, folder := range folders {
		more, _ := filepath.Glob(filepath.Join(folder, "*.conf"))
		files = append(files, more...)
	}
	var rules []rule
	for _, file := range files {
		var settings struct {
			Registry []rule `toml:"registry"`
		}
		if err := readSettings(file, toml.Unmarshal, &settings); err != nil {
			return nil, err
		}
		for _, r := range settings.Registry {
			r.Prefix = cmp.Or(r.Prefix, r.Location)
			r.source = file
			rules = append(rules, r)
		}
	}
	return rules, nil
}

func configDir() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
}

// readSettings decodes a file, unless it is missing, empty, or not this user's to read.
func readSettings(file string, decode func([]byte, any) error, settings any) error {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || err == nil && strings.TrimSpace(string(text)) == "" {
		return nil
	}
	if err := cmp.Or(err, decode(text, settings)); err != nil {
		return fmt.Errorf("read the registry mirrors in %s: %w", file, err)
	}
	return nil
}

// BuildahSettings returns a registries.conf under which Buildah and Podman find images as Open does:
// a short name is on Docker Hub, and a registry that has mirrors is not asked itself.
func BuildahSettings() ([]byte, error) {
	settings := struct {
		Search   []string `toml:"unqualified-search-registries"`
		Registry []rule   `toml:"registry,omitempty"`
	}{Search: []string{dockerHub}}
	if os.Getenv(Variable) == noMirrors {
		return toml.Marshal(settings)
	}
	for _, read := range []func() ([]rule, error){dockerRules, podmanRules, variableRules} {
		rules, err := read()
		if err != nil {
			return nil, err
		}
		for _, r := range rules {
			i := slices.IndexFunc(settings.Registry, func(earlier rule) bool { return earlier.Prefix == r.Prefix })
			places := r.places(false)
			if last := len(places) - 1; last >= 0 {
				r.Location = places[last].Location
				r.Insecure = places[last].Insecure
			}
			if i < 0 {
				settings.Registry = append(settings.Registry, r)
			} else if len(places) > 0 || r.Blocked {
				settings.Registry[i] = r
			}
		}
	}
	return toml.Marshal(settings)
}
