# Fills the current folder with a Python index, a conda channel, an apt archive and a model, each holding one file that says "payload".
set -eu
sum() { sha256sum "$1" | cut -c1-64; }
mkdir -p simple/tiny files conda/lab/noarch debian/pool/main debian/dists/stable/main/binary-all hub/lab/tiny/resolve/main work

mkdir -p work/wheel/tiny-1.0.dist-info
(
	cd work/wheel
	echo payload >file.txt
	printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' >tiny-1.0.dist-info/METADATA
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.0.dist-info/WHEEL
	echo file.txt,, >tiny-1.0.dist-info/RECORD
	python3 -m zipfile -c ../../files/tiny-1.0-py3-none-any.whl ./*
)
wheel=files/tiny-1.0-py3-none-any.whl
cp work/wheel/tiny-1.0.dist-info/METADATA $wheel.metadata
echo "<a href='../../$wheel#sha256=$(sum $wheel)' data-core-metadata='sha256=$(sum $wheel.metadata)'>tiny</a>" >simple/tiny/index.html

mkdir -p work/conda/info
echo payload >work/conda/file.txt
echo file.txt >work/conda/info/files
fields='"name":"tiny","version":"1.0","build":"0","build_number":0,"depends":[],"subdir":"noarch","noarch":"generic"'
echo "{$fields}" >work/conda/info/index.json
package=conda/lab/noarch/tiny-1.0-0.tar.bz2
tar -C work/conda -cjf $package info file.txt
echo "{\"packages\":{\"${package##*/}\":{$fields,\"size\":$(wc -c <$package),\"sha256\":\"$(sum $package)\"}}}" >conda/lab/noarch/repodata.json

mkdir -p work/deb/DEBIAN
echo payload >work/deb/file.txt
printf 'Package: tiny\nVersion: 1.0+a~b\nArchitecture: all\nMaintainer: Nobody <nobody@example.invalid>\nDescription: A test\n' >work/deb/DEBIAN/control
cd debian
deb=pool/main/tiny_1.0+a~b_all.deb
dpkg-deb -b ../work/deb $deb >/dev/null
list=dists/stable/main/binary-all/Packages
(cat ../work/deb/DEBIAN/control && printf 'Filename: %s\nSize: %s\nSHA256: %s\n' $deb "$(wc -c <$deb)" "$(sum $deb)") >$list
xz -k $list
mkdir -p ${list%/*}/by-hash/SHA256
cp $list.xz "${list%/*}/by-hash/SHA256/$(sum $list.xz)"
{
	printf 'Suite: stable\nDate: %s\nComponents: main\nArchitectures: all\nAcquire-By-Hash: yes\nSHA256:\n' "$(date -Ru)"
	for file in $list $list.xz; do echo " $(sum "$file") $(wc -c <"$file") ${file#dists/stable/}"; done
} >dists/stable/Release

echo payload >../hub/lab/tiny/resolve/main/file.txt
