# Runs as root in a sandbox that gets a network. The first argument names one of these functions.
PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH

# settings prints the variables with which the image or the task has set package managers up.
# An index or an alias in one of their files is printed as the variable that would override it.
settings() {
	env | grep -E '^(PIP|UV|CONDA|MAMBA|HF|SSL|REQUESTS|CURL|GIT|NODE)_'
	if grep -hs '^index.url' /etc/pip.conf /etc/xdg/pip/pip.conf ~/.pip/pip.conf ~/.config/pip/pip.conf | grep -qv //pypi.org/; then
		echo PIP_INDEX_URL=
	fi
	if grep -qs '^channel_alias' /etc/conda/.condarc /opt/conda/.condarc ~/.condarc; then
		printf '%s\n' CONDA_CHANNEL_ALIAS= MAMBA_CHANNEL_ALIAS=
	fi
}

# trust FILE BUNDLE... writes the certificates on its input, and those of the system's bundles, to a new file for the variables to name.
# It also adds them to the bundles that it may write, for programs that read no variable or are run by sudo.
trust() {
	file=$1
	shift
	certificates=$(cat) || exit
	umask 022
	mkdir -p "${file%/*}"
	(set -C && printf '%s\n' "$certificates" >"$file") || exit
	for bundle; do
		[ -f "$bundle" ] || continue
		cat "$bundle" >>"$file"
		printf '%s\n' "$certificates" 2>/dev/null >>"$bundle"
		break
	done
	# Debian makes its bundle again from this folder whenever the package ca-certificates is installed.
	added=/usr/local/share/ca-certificates
	mkdir -p $added 2>/dev/null && printf '%s\n' "$certificates" 2>/dev/null >$added/reprise.crt
	return 0
}

# resolve ADDRESS has names looked up at that address, if /etc/hosts lacks them.
resolve() {
	# Docker's own server knows a Compose project's services, and passes other names on to the loopback.
	if ! grep -qsxF -e "nameserver $1" -e "nameserver 127.0.0.11" /etc/resolv.conf; then
		[ ! -L /etc/resolv.conf ] || rm /etc/resolv.conf
		# Without any entry, resolvers ask the loopback.
		echo "nameserver $1" >/etc/resolv.conf || ! grep -qs '^nameserver' /etc/resolv.conf || exit
	fi
	if grep -s '^hosts:' /etc/nsswitch.conf | grep -qvw dns; then
		sed -i '/^hosts:/s/$/ dns/' /etc/nsswitch.conf
	fi
}

# add_hosts LINE... adds to /etc/hosts the lines that it lacks.
add_hosts() {
	for line; do
		grep -qsxF "$line" /etc/hosts || echo "$line" >>/etc/hosts || exit
	done
}

"$@"
