# Fails unless the driver loads in this sandbox and sees its GPUs.
# $1 is how many there are. $2 is "cuda" if CUDA is to be started too. The rest are their UUIDs, where those are known.
count=$1
cuda=$2
shift 2

fail() {
	echo "$1"
	exit 1
}

listed=$(nvidia-smi -L 2>&1) || fail "nvidia-smi failed: $listed"
for uuid; do
	case $listed in
	*"$uuid"*) ;;
	*) fail "nvidia-smi does not list $uuid, only: $listed" ;;
	esac
done
[ "$cuda" = cuda ] || exit 0

if python3 -I -c 'import ctypes' 2>/dev/null; then
	exec python3 -I -c '
import ctypes, sys

try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    sys.exit(str(error))
found = ctypes.c_int(0)
status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(found))
if status != 0:
    sys.exit("CUDA could not start: error %d" % status)
if found.value != int(sys.argv[1]):
    sys.exit("CUDA sees %d GPUs instead of %s" % (found.value, sys.argv[1]))
' "$count"
fi

# Without Python nothing can call the library, but the linker still says whether it loads.
complaint=$(LD_PRELOAD=libcuda.so.1 sh -c : 2>&1)
[ -z "$complaint" ] || fail "$complaint"
