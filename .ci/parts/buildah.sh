# Buildah, which builds Dockerfiles for internal/sandbox/environment where no engine runs.
apt_install buildah
