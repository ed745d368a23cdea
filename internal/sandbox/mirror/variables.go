package mirror

import (
	"slices"
	"strings"
)

// Env returns the variables that lead pip, uv, conda and Hugging Face's libraries to the front, for the hosts that the policy allows.
// apt needs none. own holds the sandbox's variables: one that it sets is left alone, and a list is added to.
func (f *Front) Env(own []string) (env []string) {
	valueOf := func(name string) (string, bool) {
		for _, variable := range slices.Backward(own) {
			if value, found := strings.CutPrefix(variable, name+"="); found {
				return value, true
			}
		}
		return "", false
	}
	set := func(name, value string) {
		if _, found := valueOf(name); !found && value != "" {
			env = append(env, name+"="+value)
		}
	}
	extend := func(name, value string) {
		earlier, _ := valueOf(name)
		env = append(env, name+"="+strings.TrimSpace(earlier+" "+value))
	}
	if f.Serves(placeURL(pypiIndex)) {
		set("PIP_INDEX_URL", "http://"+pypiIndex)
	}
	var extras []string
	for _, m := range f.Settings.extraIndexes() {
		if f.allows(m) {
			extras = append(extras, m.Place)
		}
	}
	set("PIP_EXTRA_INDEX_URL", joinURLs("http", extras, " "))
	set("UV_EXTRA_INDEX_URL", joinURLs("https", extras, " "))
	if f.ServesHost(pypiHost) {
		extend("PIP_TRUSTED_HOST", pypiHost)
		extend("UV_INSECURE_HOST", pypiHost+" "+pypiFilesHost) // See EndsTLS.
	}
	for _, prefix := range []string{"CONDA_", "MAMBA_"} {
		if f.ServesHost(condaHost) {
			set(prefix+"CHANNEL_ALIAS", "http://"+condaHost)
		}
		if f.ServesHost(defaultsHost) {
			set(prefix+"DEFAULT_CHANNELS", joinURLs("http", f.condaDefaults(), ","))
		}
	}
	if f.ServesHost(hubHost) {
		set("HF_ENDPOINT", "http://"+hubHost)
		// Xet fetches a file in chunks from other hosts, past the cache.
		set("HF_HUB_DISABLE_XET", "1")
	}
	return env
}

// condaDefaults returns the places that conda's `defaults` is to stand for, or nil to leave that to the image.
func (f *Front) condaDefaults() []string {
	mirrored := slices.ContainsFunc(f.Settings.Mirrors, func(m *Mirror) bool { return strings.HasPrefix(m.Place, defaultsHost) })
	if f.Settings.condaDefaults == nil && mirrored {
		return []string{defaultsHost + "/pkgs/main", defaultsHost + "/pkgs/r"}
	}
	return f.Settings.condaDefaults
}

func joinURLs(scheme string, places []string, separator string) string {
	var urls []string
	for _, place := range places {
		urls = append(urls, scheme+"://"+place)
	}
	return strings.Join(urls, separator)
}

// EndsTLS reports whether the front answers inside a tunnel that a program with this User-Agent opens to a host.
// That is so for uv alone. It cannot be given another address for PyPI, since it would then reject every uv.lock as out of date.
func (f *Front) EndsTLS(userAgent, host string) bool {
	return strings.HasPrefix(userAgent, "uv/") && (host == pypiHost || host == pypiFilesHost) && f.ServesHost(pypiHost)
}
