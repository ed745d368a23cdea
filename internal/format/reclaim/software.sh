# What RECLAIM's image has, and Jupyter. Python is a virtual environment, so that pip never meets the system's own packages.
apt-get update
apt-get install --yes --no-install-recommends \
	ca-certificates curl wget gnupg sudo git git-lfs unzip xz-utils \
	build-essential cmake ninja-build pkg-config python3 python3-dev python3-venv \
	ffmpeg sox libsndfile1 espeak-ng
apt-get clean
# A package is cached only if its list was fetched in the same sandbox.
rm -rf /var/lib/apt/lists/*
python3 -m venv /opt/venv
pip install --no-cache-dir --progress-bar off uv==0.14.0 jupyter==1.1.1
