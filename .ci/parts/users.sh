# newuidmap, and an image with the tools that need several users, for internal/sandbox/users/userstest.
apt_install uidmap mmdebstrap debian-archive-keyring
debian_image "$TOOLS/users.tar" apt,sudo,strace,iptables
export REPRISE_TEST_USERS_IMAGE="$TOOLS/users.tar"
