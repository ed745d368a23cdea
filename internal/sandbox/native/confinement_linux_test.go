package native

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/native/cgroup"
	"github.com/reprise-eval/reprise/internal/sandbox/native/pid1"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/sandbox/users"
)

func TestCommandsHaveNoPrivileges(t *testing.T) {
	inherited, err := unix.Open(t.TempDir(), unix.O_RDONLY, 0) // as a shell might leave open
	check(t, err)
	defer pid1.CloseAll(inherited)
	box := start(t, sandbox.Spec{Workdir: "/tmp"})
	const none = "0000000000000000"
	box.Want(`grep -E '^(Cap|NoNewPrivs|Seccomp:|SigBlk|SigIgn)' /proc/self/status | cut -f2 | xargs`, strings.Repeat(none+" ", 7)+"1 2")
	box.Want(`ls /proc/$$/fd; umask`, "0\n1\n2\n0022")
	box.Want(`cut -d: -f3 /proc/self/cgroup | sort -u; uname -n; whoami`, "/\nsandbox\nroot")
	for _, name := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		host, err := os.Readlink("/proc/self/ns/" + name)
		check(t, err)
		box.Want(fmt.Sprintf(`own=$(readlink /proc/self/ns/%s) && [ "$own" != %q ]`, name, host), "")
	}
	box.Refuses(`unshare --user true`)
	box.Refuses(`touch program && chmod u+s program`)
}

func TestFirstProcessIsOutOfReach(t *testing.T) {
	box := start(t, sandbox.Spec{Workdir: "/tmp"})
	if got, _ := box.Run(sandbox.Shell(`cat /proc/1/cmdline`)); got != pid1.Name+"\x00" {
		t.Fatalf("process 1 is %q", got)
	}
	box.Want(`for signal in {1..64}; do kill -n $signal $(ls /proc/1/task) || exit; done`, "")
	for _, script := range []string{
		`cat /proc/1/environ`, `readlink /proc/1/fd/3`, `: < /proc/1/mem`, `: < /proc/1/exe`,
		`ls /proc/1/root/`, `prlimit --pid 1 --nofile=0`,
	} {
		box.Refuses(script)
	}
	box.Want(`echo '#!/proc/self/exe -test.run=none' > script; chmod +x script; ulimit -n 100`, "")
	if output, exit := box.Run(sandbox.Command{Args: []string{"./script"}}); exit.Code != 126 {
		t.Errorf("the host's program ran in the sandbox: %q", output)
	}
}

// This only asks whether things are writable, and changes nothing if they are.
func TestKernelIsOutOfReach(t *testing.T) {
	dir := sandboxtest.Folder(t, map[string]string{"device": ""})
	box := start(t, sandbox.Spec{Devices: sandbox.Devices{Nodes: []string{dir + "/device"}}})
	box.Want(`find /proc /sys -maxdepth 3 -path '/proc/[0-9]*' -prune -o -path /proc/pressure -prune -o -type f -writable -print `+
		`2>/dev/null; true`, "")
	box.Want(`grep -E ' /(dev/(null|zero|full|u?random|tty)|sys|proc/sys) ' /proc/self/mountinfo | cut -d' ' -f6 | cut -c1-2 | xargs`,
		"ro ro ro ro ro ro ro ro")
	box.Refuses(`chmod 777 ` + dir + `/device`)
	box.Want(`[ -s /sys/devices/system/cpu/online ] && cat /proc/keys`, "")
}

func TestRootShowsOnlySystemFolders(t *testing.T) {
	box := start(t, sandbox.Spec{})
	box.Want(`ls -A / | grep -vxE 'bin|sbin|lib.*|usr|etc|dev|proc|sys|tmp|var|root'; `+
		`find /var /root /tmp -mindepth 1 | grep -vxE '/var/cache(/fontconfig(/.*)?)?'`, "/var/tmp")
	box.Want(`ls -d /etc/{shadow,hostname,machine-id,ssh,ssl/private,pip.conf,npmrc,gitconfig,environment} 2>/dev/null; `+
		`wc -l < /etc/passwd`, "2")
	box.Want(`getent hosts sandbox >/dev/null && env -u PWD -u SHLVL -u _ | sort | xargs`,
		"HOME=/root LANG=C.UTF-8 PATH="+searchPath+" USER=root")
	box.Want(`cp -a /usr/bin/env /usr/local/bin/installed && installed true`, "")
}

// withSystemDir returns a backend that treats dir as one more system folder.
func withSystemDir(dir string) sandbox.Backend {
	b := New().(*backend)
	b.root = func(hide []string) (pid1.Root, []string, error) {
		root, env, err := hostRoot(hide)
		if err == nil {
			err = show(&root, dir, pid1.ThrowAway, hide)
		}
		return root, env, err
	}
	return b
}

func systemDir(t *testing.T, files map[string]string) string {
	dir := sandboxtest.Folder(t, files)
	check(t, os.Chmod(dir, 0o755))
	t.Setenv("TMPDIR", t.TempDir()) // the scratch folder's parent is hidden
	return dir
}

func TestSystemFolders(t *testing.T) {
	dir := systemDir(t, map[string]string{"open": "open\n", "private": "private\n", "job/trace": "trace\n"})
	check(t, os.Chmod(filepath.Join(dir, "private"), 0o600))
	check(t, os.Chmod(filepath.Join(dir, "open"), 0o644))
	box := sandboxtest.Start(t, withSystemDir(dir), sandbox.Spec{Hide: []string{dir + "/job"}, Workdir: dir})
	box.Want(`cat open; ls -A job; rm -f open; echo new > new; cat new`, "open\nnew")
	if preferredIdentity() == asNobody {
		box.Refuses(`cat private`)
	}
	if got, err := filepath.Glob(dir + "/[no]*"); err != nil || len(got) != 1 || filepath.Base(got[0]) != "open" {
		t.Errorf("the host has %v (%v)", got, err)
	}
}

func TestAwkwardMounts(t *testing.T) {
	if inOwnNamespaces(t) {
		testAwkwardMounts(t)
	}
}

// testAwkwardMounts shows a folder with another file system inside it. The
// kernel refuses to put that under an overlay, or to lift its flags.
func testAwkwardMounts(t *testing.T) {
	dir := systemDir(t, map[string]string{"file": "outer\n", "in ner/covered": ""})
	inner := filepath.Join(dir, "in ner")
	check(t, unix.Mount("tmpfs", inner, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC|unix.MS_NOATIME, ""))
	t.Cleanup(func() { check(t, unix.Unmount(inner, unix.MNT_DETACH)) })
	box := sandboxtest.Start(t, withSystemDir(dir), sandbox.Spec{Mounts: []sandbox.Mount{
		{Source: dir, Target: "/outer", ReadOnly: true}, {Source: inner, Target: "/inner"},
	}})
	box.Want(`echo inner > /inner/file; cat {/outer,`+dir+`}/{.,in\ ner}/file`, "outer\ninner\nouter\ninner")
	for _, path := range []string{"/outer", `/outer/in\ ner`, dir, dir + `/in\ ner`} {
		box.Refuses(`touch ` + path + `/new`)
	}
	if got := strings.Join(box.Downgrades().Texts(), " "); !strings.Contains(got, "/inner cannot be run directly") {
		t.Errorf("the downgrades are %q", got)
	}
}

func TestProgramAndHomeUnderUsrAreHidden(t *testing.T) {
	const shown = "/usr/local"
	if os.Getenv(roleVariable) == "installed" {
		start(t, sandbox.Spec{Workdir: shown}).Want(`find . -type f ! -empty`, "./open")
		return
	}
	if !inOwnNamespaces(t) {
		return
	}
	dir := filepath.Dir(copyProgram(t))
	check(t, os.CopyFS(dir, fstest.MapFS{"open": {Data: []byte("open")}, "home/secret": {Data: []byte("secret")}}))
	cmd := again(t, "^"+t.Name()+"$", "installed")
	cmd.Path, cmd.Env = shown+"/program", append(cmd.Env, "HOME="+shown+"/home")
	check(t, unix.Mount(dir, shown, "", unix.MS_BIND, ""))
	defer func() { check(t, unix.Unmount(shown, unix.MNT_DETACH)) }()
	wantPass(t, cmd)
}

func TestRootFallsBackWithoutIDMapping(t *testing.T) {
	if preferredIdentity() != asNobody {
		t.Skip("only root needs ID mapping")
	}
	// No kernel maps the owners of procfs.
	box := start(t, sandbox.Spec{Mounts: []sandbox.Mount{{Source: "/proc/version", Target: "/version", ReadOnly: true}}})
	box.Want(`cut -d' ' -f1 /version`, "Linux")
	if got := strings.Join(box.Downgrades().Texts(), " "); !strings.Contains(got, "only root may read") {
		t.Errorf("the downgrades are %q", got)
	}
}

func TestMountTargetsStayInTheRoot(t *testing.T) {
	submission, outside := t.TempDir(), t.TempDir()
	check(t, os.Symlink(outside, filepath.Join(submission, "absolute")))
	check(t, os.Symlink(strings.Repeat("../", 20)+outside, filepath.Join(submission, "relative")))
	data := sandboxtest.Folder(t, map[string]string{"file": "data\n"})
	start(t, sandbox.Spec{Mounts: []sandbox.Mount{
		{Source: submission, Target: "/work"}, {Source: data, Target: "/work/absolute/a"}, {Source: data, Target: "/work/relative/b"},
	}}).Want(`cat /work/absolute/a/file /work/relative/b/file`, "data\ndata")
	if made, _ := os.ReadDir(outside); len(made) > 0 {
		t.Errorf("%v was made on the host", made)
	}
}

func TestLimitsWithoutCgroups(t *testing.T) {
	b := New().(*backend)
	b.cgroups = func() cgroup.Delegation { return cgroup.Delegation{} }
	if got := sandboxtest.Start(t, b, sandbox.Spec{}).Downgrades(); len(got) > 0 {
		t.Errorf("with no limits asked for, the downgrades are %q", got)
	}
	box := sandboxtest.Start(t, b, sandbox.Spec{Limits: sandbox.Limits{CPUs: 0.5, MemoryMB: 64, Processes: 40}})
	if got := box.Downgrades(); len(got) != 3 {
		t.Errorf("the downgrades are %q", got)
	}
	box.Want(`nproc`, "1")
	// Reserved addresses do not count, and pages that forks share count once.
	box.Want(`python3 -c 'import mmap, os, time
reserved = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)
held = b"x" * (30 << 20)
if os.fork() and os.fork():
    time.sleep(0.1)
    print(os.wait()[1] + os.wait()[1])
else:
    time.sleep(0.1)'`, "0")
	for _, hold := range []string{`dd if=/dev/zero bs=128M count=1 > >(sleep 1000)`, `head -c 128M /dev/zero >/dev/shm/a; sleep 1000`} {
		if _, exit := box.Run(sandbox.Shell(hold)); !exit.OutOfMemory {
			t.Errorf("%s: got %+v", hold, exit)
		}
		check(t, box.Halt(t.Context()))
	}
	box = sandboxtest.Start(t, b, sandbox.Spec{Limits: sandbox.Limits{Processes: 40}})
	box.Refuses(strings.Repeat("timeout 1000 ", 50) + "true")
	box.Refuses(`ulimit -u 100`)
}

func TestFilter(t *testing.T) {
	program, err := filterProgram(hostFolders)
	check(t, err)
	machine, err := bpf.NewVM(program)
	check(t, err)
	native, err := arch.GetInfo("")
	check(t, err)
	decide := func(abi, number uint32, args ...uint64) uint32 {
		// The kernel's struct seccomp_data, but in the big-endian words that this machine loads.
		data := make([]byte, 64)
		words := []uint32{number, abi, 0, 0}
		for _, arg := range args {
			words = append(words, uint32(arg), uint32(arg>>32))
		}
		for i, word := range words {
			binary.BigEndian.PutUint32(data[4*i:], word)
		}
		action, err := machine.Run(data)
		check(t, err)
		return uint32(action)
	}
	const allow, refuse = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO
	const denied, absent = refuse | uint32(unix.EPERM), refuse | uint32(unix.ENOSYS)
	for _, c := range []struct {
		call string
		args []uint64
		want uint32
	}{
		{"read", nil, allow}, {"mount", nil, denied}, {"unshare", nil, denied}, {"keyctl", nil, denied}, {"bpf", nil, denied},
		{"ptrace", nil, allow}, {"clone3", nil, absent}, {"io_uring_setup", nil, absent}, {"fchownat", nil, refuse},
		{"clone", []uint64{unix.CLONE_VM}, allow}, {"clone", []uint64{unix.CLONE_VM | unix.CLONE_NEWUSER}, denied},
		{"ioctl", []uint64{0, unix.TIOCSTI}, denied}, {"ioctl", []uint64{0, 1<<32 | unix.TIOCSTI}, denied},
		{"ioctl", []uint64{0, unix.TIOCLINUX}, denied},
		{"ioctl", []uint64{0, unix.TIOCGWINSZ}, allow},
		{"ioctl", []uint64{0, unix.TCSETS}, allow},
		{"socket", []uint64{unix.AF_INET6}, allow}, {"socket", []uint64{unix.AF_UNIX}, allow},
		{"socket", []uint64{unix.AF_VSOCK}, refuse | uint32(unix.EAFNOSUPPORT)},
		{"socket", []uint64{1<<32 | unix.AF_VSOCK}, refuse | uint32(unix.EAFNOSUPPORT)},
		{"prlimit64", []uint64{0, 7, 8}, allow}, {"prlimit64", []uint64{1, 7, 0}, allow}, {"prlimit64", []uint64{1, 7, 8}, denied},
		{"fchmodat", []uint64{0, 0, 0o2755}, allow}, {"fchmodat", []uint64{0, 0, 0o4755}, denied},
		{"openat", []uint64{0, 0, unix.O_CREAT, 0o4755}, denied}, {"openat", []uint64{0, 0, unix.O_TMPFILE, 0o4755}, denied},
		{"openat", []uint64{0, 0, unix.O_DIRECTORY, 0o4755}, allow}, {"openat", []uint64{0, 0, unix.O_CREAT, 0o755}, allow},
	} {
		if got := decide(uint32(native.ID), uint32(native.SyscallNames[c.call]), c.args...); got != c.want {
			t.Errorf("%s%x: got %#x, want %#x", c.call, c.args, got, c.want)
		}
	}
	for _, foreign := range []*arch.Info{arch.I386, arch.ARM, arch.X32} {
		if got := decide(uint32(foreign.ID), uint32(foreign.SyscallNames["read"]|foreign.SeccompMask)); got != absent {
			t.Errorf("%s: got %#x", foreign.Name, got)
		}
	}
}

// A name that the library does not know is left out of the filter, so a slip would go unnoticed.
func TestFilterNames(t *testing.T) {
	legacy := " iopl ioperm modify_ldt uselib chown lchown chmod creat mknod open "
	names := slices.Concat(deniedCalls, absentCalls, users.OwnerCalls, users.IdentityCalls)
	for name := range modeArgument {
		names = append(names, name)
	}
	for _, name := range names {
		_, amd64 := arch.X86_64.SyscallNames[name]
		_, arm64 := arch.AARCH64.SyscallNames[name]
		if !amd64 || !arm64 && !strings.Contains(legacy, " "+name+" ") {
			t.Errorf("%s: known on amd64 %v, on arm64 %v", name, amd64, arm64)
		}
	}
}
