package sandboxtest

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

func (s suite) hostEnvironment(t *testing.T) {
	secret := canary()
	t.Setenv("REPRISE_TEST_API_KEY", secret)
	output, _ := s.start(t, sandbox.Spec{}).Run(sandbox.Shell(`env; cat /proc/[0-9]*/{environ,cmdline}`))
	if !strings.Contains(output, "PATH=") || strings.Contains(output, secret) {
		t.Errorf("the sandbox sees %q", output)
	}
}

func (s suite) hostFiles(t *testing.T) {
	dir := Folder(t, map[string]string{"secret": canary(), "shown/file": ""})
	secret := filepath.Join(dir, "secret")
	check(t, os.Symlink(secret, filepath.Join(dir, "shown", "absolute")))
	check(t, os.Symlink("../secret", filepath.Join(dir, "shown", "relative")))
	box := s.start(t, sandbox.Spec{
		Mounts: []sandbox.Mount{{Source: filepath.Join(dir, "shown"), Target: "/work"}}, Env: []string{"SECRET=" + secret},
	})
	box.Want(`for path in /work/file "$SECRET" /work/../secret /work/absolute /work/relative /proc/*/root"$SECRET"; do
		if [ -e "$path" ]; then echo "$path"; fi; done`, "/work/file")
}

func (s suite) fresh(t *testing.T) {
	name := canary()
	paths := fmt.Sprintf(`{,/tmp,/var/tmp,/dev/shm,/etc,/usr,/usr/bin,/usr/local/bin,$HOME}/%s`, name)
	first := s.start(t, sandbox.Spec{})
	first.Want(`touch `+paths+` 2>/dev/null; sleep 7000 & `+awaitSleepers("7000", "1")+`; ls /tmp`, name)
	second := s.start(t, sandbox.Spec{})
	second.Want(`ls `+paths+` 2>/dev/null; `+sleepers("7000"), "0")
	for _, dir := range []string{"/", "/tmp", "/var/tmp", "/dev/shm", "/etc", "/usr", "/usr/bin", "/usr/local/bin"} {
		if os.Remove(filepath.Join(dir, name)) == nil {
			t.Errorf("a write to %s reached the host", dir)
		}
	}
}

func (s suite) restart(t *testing.T) {
	before := Folder(t, map[string]string{"old": ""})
	after := Folder(t, map[string]string{"new": ""})
	first := s.start(t, sandbox.Spec{Mounts: []sandbox.Mount{{Source: before, Target: "/before"}}})
	first.Want(`echo a >/usr/local/bin/installed; echo b >$HOME/kept; sleep 7100 & `+awaitSleepers("7100", "1"), "")
	next, err := first.Restart(t.Context(), sandbox.Spec{Mounts: []sandbox.Mount{{Source: after, Target: "/after", ReadOnly: true}}})
	check(t, err)
	t.Cleanup(func() { check(t, next.Close()) })
	Box{next, t}.Want(`cat /usr/local/bin/installed $HOME/kept; ls /after; ls /before 2>/dev/null; `+sleepers("7100"), "a\nb\nnew\n0")
	if _, err := first.Exec(t.Context(), sandbox.Shell("true")); err == nil {
		t.Error("the first sandbox still runs commands")
	}
}

func (s suite) mounts(t *testing.T) {
	const odd, oddTarget = `a b,c:d\e=f`, `/home/a b:d\e=f`
	dir := Folder(t, map[string]string{
		odd + "/old": "old\n", "inputs/data": "data\n", "inputs/sub/below": "", "probe/data": "probe\n", "single": "single\n",
	})
	check(t, os.Chmod(dir, 0o700))
	check(t, os.Chmod(filepath.Join(dir, "single"), 0o600))
	check(t, os.Symlink("inputs", filepath.Join(dir, "link")))
	mount := func(source, target string, readOnly bool) sandbox.Mount {
		return sandbox.Mount{Source: filepath.Join(dir, source), Target: target, ReadOnly: readOnly}
	}
	box := s.start(t, sandbox.Spec{Mounts: []sandbox.Mount{
		mount(odd, oddTarget, false),
		mount("link", "/home/inputs", true),
		mount("probe", "/home/inputs/sub", true),
		mount("probe", "/home/inputs/new/deep", true),
		mount("single", "/opt/files/one", true),
		mount("inputs", "/twice", true), mount("probe", "/twice", true),
	}, Workdir: oddTarget})

	box.Want(`cat old /home/inputs/{data,sub/*,new/deep/data} /opt/files/one /twice/*`, "old\ndata\nprobe\nprobe\nsingle\nprobe")
	box.Want(`mkdir made; echo new > made/file; rm old`, "")
	for _, script := range []string{
		`echo >> /home/inputs/data`, `rm /home/inputs/data`, `chmod 777 /home/inputs/data`, `touch /home/inputs/x`,
		`touch /home/inputs/sub/x`, `touch /home/inputs/new/x`, `echo >> /opt/files/one`, `touch /twice/x`,
	} {
		box.Refuses(script)
	}
	check(t, box.Halt(t.Context()))
	if got := readFile(t, dir, odd, "made", "file"); got != "new\n" {
		t.Errorf("the host got %q", got)
	}
	check(t, os.RemoveAll(filepath.Join(dir, odd, "made"))) // the host's user owns what was made
	for folder, want := range map[string]int{odd: 0, "inputs": 2} {
		if entries, err := os.ReadDir(filepath.Join(dir, folder)); err != nil || len(entries) != want {
			t.Errorf("the host's %s holds %v (%v)", folder, entries, err)
		}
	}
}

func (s suite) hide(t *testing.T) {
	secret := canary()
	dir := Folder(t, map[string]string{
		"task/open":               "open",
		"task/tests/rubric":       secret,
		"task/deep/key":           secret,
		"task/job/trace":          secret,
		"task/job/submission/own": "own",
	})
	task := filepath.Join(dir, "task")
	check(t, os.Symlink("task/tests", filepath.Join(dir, "alias")))
	box := s.start(t, sandbox.Spec{
		Mounts: []sandbox.Mount{
			{Source: task, Target: "/rw"}, {Source: task, Target: "/ro", ReadOnly: true},
			{Source: task + "/job/submission", Target: "/submission"},
		},
		Hide: []string{dir + "/alias", task + "/deep/key", task + "/job/", task + "/missing"},
	})
	box.Want(`{ mv /rw/tests /rw/moved; ln /rw/deep/key /rw/linked; rm -rf /rw/job; } 2>/dev/null; grep -rhs . /rw /ro /submission; true`,
		"open\nopen\nown")
	check(t, box.Halt(t.Context()))
	box.Want(`ls -A /ro/tests /ro/job 2>/dev/null | grep -c -e rubric -e trace; true`, "0")
	if readFile(t, task, "job", "trace") != secret {
		t.Error("a hidden file was changed")
	}
}

func (s suite) onlyLoopback(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = server.Close() }()
	box, neighbour := s.start(t, sandbox.Spec{}), s.start(t, sandbox.Spec{})
	box.Refuses(`: <>` + tcpPath(server.Addr()))
	theirs, err := neighbour.Listen(t.Context())
	check(t, err)
	defer func() { _ = theirs.Close() }()
	box.Refuses(`: <>` + tcpPath(theirs.Addr()))
	// Some kernels put idle tunnel devices in every namespace, so look at addresses and routes.
	box.Want(`cat /proc/net/{route,ipv6_route,if_inet6} 2>/dev/null | grep -v -e ^Iface -e ' lo$'; true`, "")
	// Programs that talk to themselves, such as PyTorch's, look these names up.
	box.Want(`for name in localhost "$(uname -n)"; do getent hosts "$name" >/dev/null || echo "$name"; done`, "")
}

func (s suite) listen(t *testing.T) {
	box := s.start(t, sandbox.Spec{})
	for i := range 2 {
		listener, err := box.Listen(t.Context())
		check(t, err)
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				line, _ := bufio.NewReader(conn).ReadString('\n')
				_, _ = fmt.Fprint(conn, i, " heard ", line)
				_ = conn.Close()
			}
		}()
		script := `exec 3<>` + tcpPath(listener.Addr()) + ` && echo hello >&3 && cat <&3`
		box.Want(script, fmt.Sprint(i, " heard hello"))
		check(t, box.Halt(t.Context()))
		box.Want(script, fmt.Sprint(i, " heard hello"))
		check(t, listener.Close())
	}
}

func (s suite) devices(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"given", "other"} {
		check(t, os.Symlink("/dev/zero", filepath.Join(dir, name)))
	}
	spec := sandbox.Spec{Workdir: dir, Devices: sandbox.Devices{Nodes: []string{dir + "/given"}, Env: []string{"DEVICES=given"}}}
	box := s.start(t, sandbox.Spec{})
	if _, elsewhere := box.Sandbox.(sandbox.Copier); !elsewhere {
		box = s.start(t, spec)
		box.Want(`echo * $DEVICES; [ -c given ] && echo > given && head -c 5 given | wc -c`, "given given\n5")
	} else if started, err := s.backend.Start(t.Context(), spec); err == nil {
		t.Errorf("a sandbox on another machine started with a device of this one (closing: %v)", started.Close())
	}
	box.Want(`shopt -s nullglob; echo /dev/{nvidia*,dri*,kfd*,accel*}; for node in /dev/*; do if [ -b $node ]; then echo $node; fi; done`,
		"")
}
