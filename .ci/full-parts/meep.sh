# Two roots for the packages that have PaperBenchX's shapes: real Meep with what their verifiers call, and a Python for the host verifier.
meep_images() {
	mkdir -p "$1"
	debian_image "$1/python.tar" python3-venv,libstdc++6
	debian_image "$1/whole.tar" python3-meep,python3-matplotlib,python3-scipy,python3-h5py,procps,iptables
	# Half of that is compilers, headers and fonts, which nothing here uses.
	mmtarfilter --path-exclude='/usr/lib/gcc/*' --path-exclude='/usr/include/*' --path-exclude='*.a' --path-exclude='*/tests/*' \
		--path-exclude='/usr/bin/x86_64-linux-gnu-*' --path-exclude='/usr/share/fonts/*' <"$1/whole.tar" >"$1/meep.tar"
	rm "$1/whole.tar"
}
export REPRISE_TEST_MEEP="$TOOLS/meep"
once "$REPRISE_TEST_MEEP" meep_images "$REPRISE_TEST_MEEP"
