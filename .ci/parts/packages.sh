# The clients that the tests of mirrors and the shared cache run.
pip_install "$TOOLS/clients" uv==0.14.0 huggingface_hub==2.8.0
apt_install python3-pip xz-utils bzip2
export REPRISE_TEST_CLIENTS=$TOOLS/clients
