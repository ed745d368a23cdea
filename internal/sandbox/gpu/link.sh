# Lets a sandbox's programs find the driver, and prints the variables that they need for it.
# $1 and $2 are the folders of the driver's libraries and tools.
libraries=$1
tools=$2
ldconfig=$(command -v ldconfig || echo /sbin/ldconfig)

# A container engine may have brought the driver already. If not, the linker's cache serves even a program that
# sets LD_LIBRARY_PATH itself. Where the system folders cannot be written, the variables have to do.
if [ -d "$libraries" ]; then
	if ! "$ldconfig" -p 2>/dev/null | grep -q 'libcuda\.so\.1 '; then
		{ mkdir -p /etc/ld.so.conf.d && echo "$libraries" >/etc/ld.so.conf.d/00-reprise-nvidia.conf && "$ldconfig" -X; } >/dev/null 2>&1
	fi
	echo "LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries"
fi
if [ -d "$tools" ]; then
	command -v nvidia-smi >/dev/null || ln -sf "$tools/nvidia-smi" /usr/local/bin/nvidia-smi 2>/dev/null
	echo "PATH=$PATH:$tools"
fi
