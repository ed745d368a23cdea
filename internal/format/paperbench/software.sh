# What PaperBench's two images have, but for Docker and an SSH server. Conda comes from conda-forge, and its Python is the default.
apt-get update
apt-get install --yes --no-install-recommends \
	ca-certificates curl wget sudo git openssh-client vim nano tmux gettext zip unzip bzip2 p7zip-full \
	build-essential gfortran cmake libopenblas-dev liblapack-dev python3 python3-dev python3-venv \
	ffmpeg libsm6 libxext6 libxrender-dev
apt-get clean
# A package is cached only if its list was fetched in the same sandbox.
rm -rf /var/lib/apt/lists/*

case $(uname -m) in
x86_64) platform=linux-64 sha256=8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd ;;
aarch64) platform=linux-aarch64 sha256=e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f ;;
*) echo "there is no conda for $(uname -m)"; exit 1 ;;
esac
channels=${CONDA_CHANNEL_ALIAS:-https://conda.anaconda.org}
curl --fail --silent --show-error --location --retry 3 --output micromamba.tar.bz2 "$channels/conda-forge/$platform/micromamba-2.9.0-0.tar.bz2"
echo "$sha256  micromamba.tar.bz2" | sha256sum --check
tar --extract --no-same-owner --file micromamba.tar.bz2 bin/micromamba
create() { bin/micromamba create --yes --no-rc --root-prefix /tmp/mamba --channel-alias "$channels" --channel conda-forge --prefix "$@"; }
create /opt/conda python=3.12 conda=26.7.3 pip
create /opt/python3.11 python=3.11 pip
# Through a link, a virtual environment would look for its library beside the link.
printf '#!/bin/sh\nexec /opt/python3.11/bin/python3.11 "$@"\n' >/usr/local/bin/python3.11
chmod 755 /usr/local/bin/python3.11
printf 'channels: [conda-forge]\n' >/opt/conda/.condarc
conda init bash
pip install --no-cache-dir --progress-bar off jupyter==1.1.1
