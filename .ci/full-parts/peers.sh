# What tests/peers runs beside reprise: Harbor, Inspect, a Docker new enough for Inspect, and the tasks' image.
export REPRISE_TEST_PEERS="$TOOLS/peers"
mkdir -p "$REPRISE_TEST_PEERS"
conda_install "$REPRISE_TEST_PEERS/python" python=3.12 uv

peer_venv() {
	local bin=$REPRISE_TEST_PEERS/python/bin
	# Compiled now, so that no measured start pays for it.
	"$bin/uv" venv --quiet --python "$bin/python" "$1" && "$bin/uv" pip install --quiet --compile-bytecode --python "$1/bin/python" "${@:2}"
}
once "$REPRISE_TEST_PEERS/harbor" peer_venv "$REPRISE_TEST_PEERS/harbor" harbor==0.26.0
once "$REPRISE_TEST_PEERS/inspect" peer_venv "$REPRISE_TEST_PEERS/inspect" inspect-ai==0.3.298 openai==3.76.1

# Debian 13's Docker runs on Debian 12, with its runc.
peer_docker() {
	mkdir "$1"
	mmdebstrap --quiet --variant=extract --include=docker.io,containerd,docker-cli,docker-compose trixie "$1/root"
	cp "$1"/root/usr/{sbin/dockerd,bin/{containerd,containerd-shim-runc-v2,docker},libexec/docker/cli-plugins/docker-compose} "$1"
	rm -rf "$1/root"
}
once "$REPRISE_TEST_PEERS/docker" peer_docker "$REPRISE_TEST_PEERS/docker"

# Harbor's agent would otherwise install tmux in every trial.
debian_image "$REPRISE_TEST_PEERS/image.tar" tmux
