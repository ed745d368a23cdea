# Runs a program as an ordinary user, in a mount namespace whose account files are its own.
set -eu
dir=$1 ranges=$2 program=$3
shift 3
user=4242 lab=4243

mkdir "$dir/home"
# As on a cluster, the user works in a folder that is open only to a second group, and passes that on.
install -d -m 2770 -g $lab "$dir/tmp"
chown $user:$user "$dir/home"
cp "$program" "$dir/program"
cp /etc/passwd /etc/group "$dir"
echo "tester:x:$user:$user::$dir/home:/bin/sh" >>"$dir/passwd"
echo "tester:x:$user:" >>"$dir/group"
printf %s "$ranges" | tee "$dir/subuid" >"$dir/subgid"
for file in passwd group subuid subgid; do mount --bind "$dir/$file" /etc/$file; done
# The folders above the image may be root's alone.
: >"$dir/image.tar"
mount --bind "$REPRISE_TEST_USERS_IMAGE" "$dir/image.tar"

if [ -n "${REPRISE_TEST_APPTAINER:-}" ]; then
	mount --mkdir --bind "$REPRISE_TEST_APPTAINER" "$dir/apptainer"
	PATH=$PATH:$dir/apptainer/bin
fi

cd "$dir/home"
exec setpriv --reuid $user --regid $user --groups $lab env HOME="$dir/home" TMPDIR="$dir/tmp" \
	REPRISE_TEST_USERS_IMAGE="$dir/image.tar" "$dir/program" "$@"
