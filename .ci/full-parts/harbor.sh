# The real Harbor, which the full tests compare reprise with. It needs a newer Python than Debian's.
export REPRISE_TEST_HARBOR="$TOOLS/harbor-0.26.0"
if [ ! -x "$REPRISE_TEST_HARBOR/bin/harbor" ]; then
	conda_install "$REPRISE_TEST_HARBOR" python=3.12 uv
	"$REPRISE_TEST_HARBOR/bin/uv" pip install --quiet --python "$REPRISE_TEST_HARBOR/bin/python" harbor==0.26.0
fi
