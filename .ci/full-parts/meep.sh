# The root of the images in the packages that have PaperBenchX's shapes: real Meep, and what their verifiers call.
meep_image() {
	mkdir -p "$1"
	debian_image "$1/whole.tar" python3-meep,python3-matplotlib,python3-scipy,python3-h5py,python3-venv,procps,iptables
	# Half of that is compilers, headers and fonts, which nothing here uses.
	mmtarfilter --path-exclude='/usr/lib/gcc/*' --path-exclude='/usr/include/*' --path-exclude='*.a' --path-exclude='*/tests/*' \
		--path-exclude='/usr/bin/x86_64-linux-gnu-*' --path-exclude='/usr/share/fonts/*' <"$1/whole.tar" >"$1/root.tar"
	rm "$1/whole.tar"
}
once "$TOOLS/meep" meep_image "$TOOLS/meep"
export REPRISE_TEST_MEEP="$TOOLS/meep/root.tar"
