package harbor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/task"
)

func loadDir(t *testing.T, dir string) *task.Task {
	t.Helper()
	config, err := fields.ReadTOML(filepath.Join(dir, ConfigFile), ConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	return Load(dir, config, Options{})
}

func loadText(t *testing.T, config string) *task.Task {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		ConfigFile:               config,
		"instruction.md":         "Do it.",
		"tests/test.sh":          "true",
		"environment/Dockerfile": "FROM base",
	} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return loadDir(t, dir)
}

func TestWhatCannotBeHonouredIsAProblem(t *testing.T) {
	for config, want := range map[string]string{
		`environment.os = "Windows"`:                                                    "only Linux",
		`environment.tpu = {type = "v6e", topology = "2x4"}`:                            "tpu is not supported",
		`environment.memory = "2GB"`:                                                    `must look like "2G"`,
		"environment.memory = '2G'\nenvironment.memory_mb = 1":                          "disagree",
		`environment.env.A = "${HOME}"`:                                                 "--pass-env HOME",
		`environment.mcp_servers = [{name = "a"}]`:                                      "needs a name, and a url",
		`environment.mcp_servers = [{name = "a", url = "u", headers.Key = "${TOKEN}"}]`: "--pass-env TOKEN",
		`artifacts = ["/a/../b"]`:                                                       "no .. in its paths",
		`artifacts = [{source = "/a", service = "db"}]`:                                 "needs environment/docker-compose.yaml",
		`steps = [{name = "../up"}]`:                                                    "a name of its own",
		"verifier.environment_mode = 'shared'\nverifier.environment.cpus = 1":           "contradicts",
		"agent.network_mode = 'public'\nagent.allowed_hosts = ['example.org']":          "allowed_hosts needs",
	} {
		if got := strings.Join(loadText(t, config).Problems, "\n"); !strings.Contains(got, want) {
			t.Errorf("%s: problems are %q, want %q", config, got, want)
		}
	}
}

func TestSeparateVerifierGetsHarborsChoiceOfSoftware(t *testing.T) {
	const separate = "environment.docker_image = 'agent'\nverifier.environment_mode = 'separate'\n"
	for _, test := range []struct {
		config, dockerfile, image, recipe string
	}{
		{separate, "", "agent", "environment"},
		{separate, "FROM other", "", "tests"},
		{separate + "verifier.environment.cpus = 0.5", "", "agent", "environment"},
		{separate + "verifier.environment.docker_image = 'own'", "FROM other", "own", "tests"},
	} {
		dir := loadText(t, test.config).Path
		if test.dockerfile != "" {
			if err := os.WriteFile(filepath.Join(dir, "tests/Dockerfile"), []byte(test.dockerfile), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		v := loadDir(t, dir).Verifiers()[0]
		recipe := filepath.Base(filepath.Dir(v.Separate.Recipe))
		if v.Separate.Image != test.image || recipe != test.recipe || v.BundledTests != (recipe == "tests") {
			t.Errorf("%+v: got %+v", test, v.Separate)
		}
	}
}

func TestLegacySpellingsAndIgnoredKeys(t *testing.T) {
	got := loadText(t, `version = "1.0"
agent = {user = 1000, timout_sec = 5}
[environment]
memory = "1.5g"
storage = "10G"
cpus = "2"
allow_internet = false
mcp_servers = [{name = "files", transport = "http", url = "http://files:8000/mcp", headers.Team = "${TEAM:-a}"}]`)
	if r := got.Environment.Resources; len(got.Problems) > 0 || r.MemoryMB != 1536 || r.CPUs != 2 || !got.Network.Offline() ||
		got.Steps[0].User != "1000" {
		t.Errorf("got %+v", got)
	}
	if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "timeout_sec") {
		t.Errorf("warnings are %q", got.Warnings)
	}
	if !strings.Contains(got.Brief, "files speaks streamable-http at http://files:8000/mcp") ||
		!strings.Contains(got.Brief, "`Team: ${TEAM:-a}`") {
		t.Errorf("the brief is %q", got.Brief)
	}
}
