package mirror

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A setting is a value, and the variable or file that gave it.
type setting struct{ value, source string }

// readPip reads pip's variables and files.
func (l *loader) readPip() {
	sections := map[string]setting{}
	for _, file := range pipFiles() {
		text, _ := os.ReadFile(file) // pip too goes without a file that it cannot read
		for key, value := range parseINI(string(text)) {
			sections[key] = setting{value, file}
		}
	}
	get := func(key string) setting {
		variable := "PIP_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
		if value := os.Getenv(variable); value != "" {
			return setting{value, variable}
		}
		return cmp.Or(sections["install."+key], sections["global."+key])
	}
	noIndex := get("no-index")
	if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(noIndex.value)) && !l.has(pypiIndex) {
		l.fail("%s allows pip no index, and a sandbox cannot use a folder of wheels in its place", noIndex.source)
	}
	index := get("index-url")
	l.add(pypiIndex, index.value, index.source)
	l.addExtraIndexes(get("extra-index-url"))
	for host := range strings.FieldsSeq(get("trusted-host").value) {
		for _, m := range l.Mirrors {
			if strings.HasPrefix(m.Place, pypiHost) && (m.Host() == host || m.address.Host == host) {
				m.unverified = true
			}
		}
	}
	l.bundles = append(l.bundles, get("cert").value)
}

// pipFiles lists pip's files of settings. A later one wins.
func pipFiles() (files []string) {
	named := os.Getenv("PIP_CONFIG_FILE")
	if named == os.DevNull {
		return nil
	}
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("XDG_CONFIG_DIRS"), "/etc/xdg")) {
		files = append(files, dir+"/pip/pip.conf")
	}
	files = append(files, "/etc/pip.conf")
	if _, err := os.Stat(named); err != nil {
		files = append(files, home(".pip/pip.conf"), configHome("pip/pip.conf"), home("Library/Application Support/pip/pip.conf"))
	}
	if prefix := cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")); prefix != "" {
		files = append(files, prefix+"/pip.conf")
	}
	return append(files, named)
}

// parseINI reads a file as Python's configparser does, into keys such as "global.index-url".
func parseINI(text string) map[string]string {
	values := map[string]string{}
	var section, key string
	var keyIndent int
	for raw := range strings.Lines(text) {
		line := strings.TrimSpace(raw)
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		separator := strings.IndexAny(line, "=:")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case key != "" && indent > keyIndent:
			values[key] = strings.TrimSpace(values[key] + "\n" + line)
		case line[0] == '[':
			section = strings.Trim(line, "[]")
			key = ""
		case separator > 0:
			key = section + "." + strings.ReplaceAll(strings.ToLower(strings.TrimSpace(line[:separator])), "_", "-")
			keyIndent = indent
			values[key] = strings.TrimSpace(line[separator+1:])
		}
	}
	return values
}

// addExtraIndexes adds each address in a list that is not yet an index.
func (l *loader) addExtraIndexes(list setting) {
	for address := range strings.FieldsSeq(list.value) {
		count := len(l.Mirrors)
		l.add(fmt.Sprint(pypiExtra, len(l.extraIndexes())+1), address, list.source)
		if len(l.Mirrors) == count {
			continue
		}
		added := l.Mirrors[count].address.String()
		if slices.ContainsFunc(l.Mirrors[:count], func(m *Mirror) bool { return m.address.String() == added }) {
			l.Mirrors = l.Mirrors[:count]
		}
	}
}

func (s *Settings) extraIndexes() []*Mirror {
	return slices.DeleteFunc(slices.Clone(s.Mirrors), func(m *Mirror) bool { return !m.isExtraIndex() })
}

func (m *Mirror) isExtraIndex() bool { return strings.HasPrefix(m.Place, pypiExtra) }

// uvIndexes is the part of uv.toml that names indexes.
type uvIndexes struct {
	IndexURL      string   `toml:"index-url"`
	ExtraIndexURL []string `toml:"extra-index-url"`
	Index         []struct {
		URL               string
		Default, Explicit bool
	}
	Pip *uvIndexes
}

// readUV reads uv's variables and files.
func (l *loader) readUV() {
	for _, variable := range []string{"UV_DEFAULT_INDEX", "UV_INDEX_URL"} {
		l.add(pypiIndex, withoutName(os.Getenv(variable)), variable)
	}
	for _, variable := range []string{"UV_INDEX", "UV_EXTRA_INDEX_URL"} {
		for index := range strings.FieldsSeq(os.Getenv(variable)) {
			l.addExtraIndexes(setting{withoutName(index), variable})
		}
	}
	files := []string{configHome("uv/uv.toml"), "/etc/uv/uv.toml"}
	if named := os.Getenv("UV_CONFIG_FILE"); named != "" {
		files = []string{named}
	}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		var indexes uvIndexes
		if err := toml.Unmarshal(text, &indexes); err != nil {
			l.fail("%s is not valid", file) // The parser's message could quote a login.
		}
		l.addUVIndexes(&indexes, file)
	}
}

func (l *loader) addUVIndexes(indexes *uvIndexes, file string) {
	if indexes == nil {
		return
	}
	for _, index := range indexes.Index {
		switch {
		case index.Default:
			l.add(pypiIndex, index.URL, file)
		case !index.Explicit:
			l.addExtraIndexes(setting{index.URL, file})
		}
	}
	l.add(pypiIndex, indexes.IndexURL, file)
	l.addExtraIndexes(setting{strings.Join(indexes.ExtraIndexURL, " "), file})
	l.addUVIndexes(indexes.Pip, file)
}

// withoutName returns the address of an index that uv takes as URL or NAME=URL.
func withoutName(index string) string {
	if name, address, named := strings.Cut(index, "="); named && !strings.Contains(name, "/") {
		return address
	}
	return index
}
