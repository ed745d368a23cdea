//go:build integration && full

package main

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/sandbox/registry"
	"github.com/reprise-eval/reprise/internal/sandbox/registry/registrytest"
	"github.com/reprise-eval/reprise/internal/sandbox/sandboxtest"
	"github.com/reprise-eval/reprise/internal/sandbox/users/userstest"
	"github.com/reprise-eval/reprise/internal/stage/audit/audittest"
	"github.com/reprise-eval/reprise/internal/stage/judge/judgetest"
	"github.com/reprise-eval/reprise/internal/task"
)

// standInForDockerHub serves Debian under the names of the default environments' bases.
func standInForDockerHub(tb testing.TB) *registrytest.Registry {
	mirror := registrytest.Start(tb)
	debian := registrytest.Image(tb, os.Getenv("REPRISE_TEST_USERS_IMAGE"))
	for _, gpus := range []int{0, 1} {
		mirror.Push(tb, task.Preset{}.On(task.Resources{GPUs: gpus}).Base, debian)
	}
	tb.Setenv(registry.Variable, mirror.URL)
	// Building takes minutes, so one cache may serve several runs.
	tb.Setenv("REPRISE_CACHE", cmp.Or(os.Getenv("REPRISE_TEST_CACHE"), tb.TempDir()))
	return mirror
}

// benchmarkFiles returns the arguments that name a real RECLAIM row and a real PaperBench paper.
func benchmarkFiles(tb testing.TB) (row, paper []string) {
	data := os.Getenv("REPRISE_TESTDATA")
	if data == "" {
		tb.Skip("REPRISE_TESTDATA is not set")
	}
	papers := sandboxtest.Folder(tb, map[string]string{"2505.11483.md": "The paper."})
	return []string{data + "/reclaim/sample_rows.jsonl", "-i", "2505.11483", "--papers", papers},
		[]string{data + "/paperbench", "-i", "semantic-self-consistency"}
}

// usesTheSoftware tries the tools, installs two packages, and loads a model of 90 MB.
const usesTheSoftware = `#!/bin/bash
set -ex
cd /tmp
printf '#include <Python.h>\nint main() {}' >a.cc; g++ $(python3-config --includes) a.cc; ./a.out
git --version; ffmpeg -version; jupyter nbconvert --version; cmake --version
apt-get update; sudo apt-get install -y tree; tree --version
pip install huggingface_hub safetensors numpy
python - <<'END'
import huggingface_hub, safetensors.numpy
weights = safetensors.numpy.load_file(huggingface_hub.hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))
assert weights["embeddings.word_embeddings.weight"].shape == (30522, 384)
END
printf 'measured %s 8.5\n' result
echo 'python -c "print(6 * 7)" | tee answer.txt' >/home/submission/reproduce.sh
`

// countDownloads leads the jobs' traffic through a proxy, and returns the count of the bytes that came back.
func countDownloads(t *testing.T) *atomic.Int64 {
	received := new(atomic.Int64)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server, err := net.Dial("tcp", net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80")))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		if r.Method != http.MethodConnect {
			r.Close = true
			_ = r.Write(server)
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		if r.Method == http.MethodConnect {
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(io.MultiWriter(counter{received}, client), server)
	}))
	t.Cleanup(proxy.Close)
	t.Setenv("HTTP_PROXY", proxy.URL)
	t.Setenv("HTTPS_PROXY", proxy.URL)
	return received
}

type counter struct{ *atomic.Int64 }

func (c counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// The user is an ordinary one with no subordinate ids, as on a cluster.
func TestFullDefaultEnvironments(t *testing.T) {
	row, paper := benchmarkFiles(t)
	if os.Geteuid() == 0 {
		var env []string
		for _, name := range []string{"REPRISE_TESTDATA", "REPRISE_TEST_CACHE", "SSL_CERT_FILE", "DOCKER_HOST", "CONTAINER_HOST"} {
			env = append(env, name+"="+os.Getenv(name))
		}
		userstest.AsUser(t, userstest.WithoutIDs, env...)
		return
	}
	mirror := standInForDockerHub(t)
	received := countDownloads(t)
	judge := judgetest.Script(func(string) bool { return true })
	grader := modeltest.Start(t, func(call modeltest.Call) modeltest.Answer {
		if audittest.Asks(call) {
			return audittest.Auditor{Label: "measured result"}.Answer(call)
		}
		return judge(call)
	})
	t.Setenv("LAB_BASE_URL", grader.URL+"/v1")
	config := sandboxtest.Folder(t, map[string]string{"reprise.toml": "[models.'lab/x']\ncontext_tokens = 200000"}) + "/reprise.toml"

	for _, c := range []struct {
		name, script string
		args         []string
	}{
		{"reclaim-cpu", "uv pip install iniconfig; python -m iniconfig.exceptions; uv venv; uv pip install six; git lfs version", row},
		{"paperbench-cuda", "python -V | grep 3.12; python3.11 -m venv own; conda install -y iniconfig; gfortran --version", paper},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := func(script string) {
				agent := sandboxtest.Folder(t, map[string]string{"agent.sh": script}) + "/agent.sh"
				trials, said := runJob(t, slices.Concat(c.args, []string{
					"-a", "script:" + agent, "--judge", "lab/x", "--config", config,
				})...)
				trial := trials.Get("0")
				if trial.Get("status").Str != "scored" || trial.Get("ending.exit_code").Int() != 0 ||
					trial.Get("replay.exit_code").Int() != 0 ||
					!strings.HasPrefix(trial.Get("conditions.software").Str, c.name+" on ") {
					trace, _ := os.ReadFile(filepath.Join(trial.Get("dir").Str, "trace.jsonl"))
					t.Fatalf("got %s\n%s\n%s", trial.Raw, said, trace[max(0, len(trace)-20_000):])
				}
			}
			run(usesTheSoftware + c.script)
			first := received.Swap(0)
			requests := mirror.Requests.Load()
			run(usesTheSoftware)
			second := received.Swap(0)
			t.Logf("the first job received %d bytes, and the second %d", first, second)
			// Only the indexes of pip and apt are fetched again, which are about 4 MB.
			if second > 10<<20 || mirror.Requests.Load() != requests {
				t.Errorf("the second job received %d bytes, and asked the registry %d times", second, mirror.Requests.Load()-requests)
			}
		})
	}
}

// BenchmarkDefaultEnvironment times a job of one idle attempt in RECLAIM's environment, once that is cached, and on the host's folders.
func BenchmarkDefaultEnvironment(b *testing.B) {
	row, _ := benchmarkFiles(b)
	standInForDockerHub(b)
	agent := sandboxtest.Folder(b, map[string]string{"agent.sh": "#!/bin/bash\ntrue"})
	args := append(row, "-a", "script:"+agent+"/agent.sh", "--until", "freeze")
	for name, args := range map[string][]string{"default": args, "host": slices.Concat(args, []string{"--image", "host"})} {
		b.Run(name, func(b *testing.B) {
			runJob(b, args...)
			for b.Loop() {
				if trials, said := runJob(b, args...); trials.Get("0.error").IsObject() {
					b.Fatal(trials.Raw, said)
				}
			}
		})
	}
}
