//go:build integration

package native

import (
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// The tools must be installed under /usr.
func TestIntegrationEverydayTools(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"multiprocessing": {`python3 -c '
import multiprocessing as mp
from multiprocessing import shared_memory
for method in "fork", "spawn", "forkserver":
    with mp.get_context(method).Pool(2) as pool: print(sum(pool.map(abs, [-1, -2])), end="")
block = shared_memory.SharedMemory(create=True, size=512 << 20); block.buf[-1] = 1; block.close(); block.unlink()'`, "333"},
		"server": {`python3 -c '
import http.server, threading, urllib.request, socket
server = http.server.HTTPServer((socket.gethostname(), 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://localhost:{server.server_port}").status)' 2>/dev/null`, "200"},
		"venv and pip": {`python3 -m venv env && mkdir p-1.dist-info && echo 'print("installed")' > p.py &&
			printf 'Metadata-Version: 2.1\nName: p\nVersion: 1\n' > p-1.dist-info/METADATA && touch p-1.dist-info/RECORD &&
			printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > p-1.dist-info/WHEEL &&
			python3 -m zipfile -c p-1-py3-none-any.whl p.py p-1.dist-info && rm -r p.py p-1.dist-info &&
			env/bin/pip -q install --no-index p-1-py3-none-any.whl && env/bin/python -m p`, "installed"},
		"node": {
			`node -e 'require("child_process").exec("echo node", (_, out) => require("fs").promises.writeFile("f", out))'; cat f`,
			"node",
		},
		"gcc": {`echo 'int main() { return 42; }' | cc -pthread -x c - && ./a.out; echo $?`, "42"},
		"git": {
			`git init -q . && git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m first && git log --format=%s`,
			"first",
		},
		"tar": {`echo kept > f && tar -cf t --owner=1234 --group=1234 f && rm f && tar -xf t && cat f`, "kept"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start(t, sandbox.Spec{
				Mounts: []sandbox.Mount{{Source: t.TempDir(), Target: "/work"}}, Workdir: "/work", Limits: sandbox.Limits{MemoryMB: 2048},
			}).Want(c.script, c.want)
		})
	}
}
