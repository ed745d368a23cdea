package mirror

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// condarc is the part of conda's and mamba's settings that says where channels are.
type condarc struct {
	ChannelAlias     string              `yaml:"channel_alias"`
	Channels         []string            `yaml:"channels"`
	DefaultChannels  []string            `yaml:"default_channels"`
	CustomChannels   map[string]string   `yaml:"custom_channels"`
	MirroredChannels map[string][]string `yaml:"mirrored_channels"`
	SSLVerify        string              `yaml:"ssl_verify"`
}

// wellKnownChannels are those that an address in the list `channels` is taken to mirror, if it ends in their name.
var wellKnownChannels = []string{
	condaHost + "/conda-forge", condaHost + "/bioconda", condaHost + "/pytorch", condaHost + "/nvidia",
	defaultsHost + "/pkgs/main", defaultsHost + "/pkgs/r",
}

// readConda reads the variables and files of conda and mamba.
func (l *loader) readConda() {
	var verify string
	read := func(rc condarc, source string) {
		l.addConda(rc, source)
		if verify == "" {
			verify = rc.SSLVerify
		}
	}
	commas := func(r rune) bool { return r == ',' || r == ' ' }
	for _, prefix := range []string{"MAMBA_", "CONDA_"} {
		read(condarc{ChannelAlias: os.Getenv(prefix + "CHANNEL_ALIAS")}, prefix+"CHANNEL_ALIAS")
		read(condarc{Channels: strings.FieldsFunc(os.Getenv(prefix+"CHANNELS"), commas)}, prefix+"CHANNELS")
		read(condarc{DefaultChannels: strings.FieldsFunc(os.Getenv(prefix+"DEFAULT_CHANNELS"), commas)}, prefix+"DEFAULT_CHANNELS")
		read(condarc{SSLVerify: os.Getenv(prefix + "SSL_VERIFY")}, prefix+"SSL_VERIFY")
	}
	for _, file := range slices.Backward(condaFiles()) {
		text, _ := os.ReadFile(file)
		var rc condarc
		if err := yaml.Unmarshal([]byte(os.ExpandEnv(string(text))), &rc); err != nil {
			l.fail("%s is not valid", file) // The parser's message could quote a login.
		}
		read(rc, file)
	}
	for _, m := range l.Mirrors {
		if m.isConda() && strings.EqualFold(verify, "false") {
			m.unverified = true
		}
	}
	if strings.Contains(verify, "/") {
		l.bundles = append(l.bundles, verify)
	}
}

func (m *Mirror) isConda() bool {
	return strings.HasPrefix(m.Place, condaHost) || strings.HasPrefix(m.Place, defaultsHost)
}

// condaFiles lists the files of settings. A later one wins.
func condaFiles() (files []string) {
	dirs := []string{"/etc/conda", "/var/lib/conda", os.Getenv("CONDA_ROOT"), os.Getenv("MAMBA_ROOT_PREFIX")}
	if program := os.Getenv("CONDA_EXE"); program != "" {
		dirs = append(dirs, filepath.Dir(filepath.Dir(program)))
	}
	inFolder := func(dir string) []string {
		if dir == "" {
			return nil
		}
		parts, _ := filepath.Glob(dir + "/condarc.d/*.y*ml")
		return slices.Concat([]string{dir + "/.condarc", dir + "/condarc"}, parts, []string{dir + "/.mambarc"})
	}
	for _, dir := range append(dirs, configHome("conda"), home(".conda")) {
		files = append(files, inFolder(dir)...)
	}
	files = append(files, home(".condarc"), home(".mambarc"))
	return slices.Concat(files, inFolder(os.Getenv("CONDA_PREFIX")), []string{os.Getenv("CONDARC"), os.Getenv("MAMBARC")})
}

func (l *loader) addConda(rc condarc, source string) {
	l.add(condaHost, rc.ChannelAlias, source)
	for _, name := range slices.Sorted(maps.Keys(rc.MirroredChannels)) {
		if addresses := rc.MirroredChannels[name]; len(addresses) > 0 {
			l.add(condaHost+"/"+name, addresses[0], source)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rc.CustomChannels)) {
		l.add(condaHost+"/"+name, strings.TrimRight(rc.CustomChannels[name], "/")+"/"+name, source)
	}
	if l.condaDefaults == nil {
		for _, channel := range rc.DefaultChannels {
			place := condaHost + "/" + channel
			if strings.Contains(channel, "://") {
				place = defaultsHost + "/pkgs/" + path.Base(channel)
				l.add(place, channel, source)
			}
			l.condaDefaults = append(l.condaDefaults, place)
		}
	}
	for _, channel := range rc.Channels {
		for _, place := range wellKnownChannels {
			_, name, _ := strings.Cut(place, "/")
			if strings.HasPrefix(channel, "http") && strings.HasSuffix(strings.TrimRight(channel, "/"), "/"+name) {
				l.add(place, channel, source)
			}
		}
	}
}
