# Shared by run and full. Both work from the repository's root, as root on Debian or Ubuntu.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export TOOLS=${TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/reprise-ci}
mkdir -p "$TOOLS"

# The benchmarks' own files are not in this repository. Tests that need them skip where they are absent.
if [ -z "${REPRISE_TESTDATA:-}" ] && [ -d ../shared/data ]; then
  REPRISE_TESTDATA=$(realpath ../shared/data)
  export REPRISE_TESTDATA
fi

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

apt_install() {
  local package missing=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  if [ ${#missing[@]} -gt 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
  fi
}

# once DIR COMMAND... runs a command that fills DIR, unless the same command already has.
once() {
  local dir=$1
  shift
  [ "$(cat "$dir/.made-by" 2>/dev/null)" = "$*" ] && return
  rm -rf "$dir"
  "$@"
  echo "$*" >"$dir/.made-by"
}

conda_install() {
  command -v micromamba >/dev/null || { echo "micromamba is needed: see mamba.readthedocs.io" >&2; return 1; }
  once "$1" micromamba create -q -y -p "$1" -c conda-forge "${@:2}"
}

# debian_image FILE PACKAGES makes the archive of a root file system: Debian's essential packages and these, comma-separated.
debian_image() {
  [ ! -s "$1" ] || return 0
  # Debian's own sources, if this is Debian; else mmdebstrap's default.
  local sources=(/etc/apt/sources.list.d/debian.source[s])
  mmdebstrap --quiet --format=tar --variant=essential --include="$2" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io \
    bookworm "$1.partial" "${sources[@]}"
  mv "$1.partial" "$1"
}

make_venv() { /usr/bin/python3 -m venv "$1" && "$1/bin/pip" install -q "${@:2}"; }
pip_install() { once "$1" make_venv "$@"; }

apt_install python3 python3-venv git curl iproute2
pip_install "$TOOLS/python" ruff==0.17.8 mypy==2.5.0 gguf==0.19.0 numpy==2.4.6 huggingface_hub==2.8.0 \
  hatchling==1.33.0 pandas-stubs==3.1.2.261202
