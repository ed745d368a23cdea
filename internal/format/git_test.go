package format

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reprise-eval/reprise/internal/fetch/lfs/lfstest"
)

func TestAGitURLGivesTheSameFilesWhateverTheUsersSetUp(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("there is no git")
	}
	store := &lfstest.Server{}
	server := httptest.NewServer(store)
	defer server.Close()
	origin, home := t.TempDir(), t.TempDir()
	for name, text := range map[string]string{
		origin + "/run.sh":     "a\nb\n",
		origin + "/data":       store.Add("large"),
		origin + "/.lfsconfig": "[lfs]\nurl = " + server.URL + "/r.git/info/lfs\n",
		home + "/config":       "[core]\nautocrlf = true\n[user]\nname = test\nemail = test@example.invalid\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GIT_CONFIG_GLOBAL", home+"/config")
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "x"}} {
		if _, err := (remote{}).git(t.Context(), origin, args...); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GIT_INDEX_FILE", home+"/index")
	t.Setenv("REPRISE_CACHE", t.TempDir())
	source, err := Locate(t.Context(), "file://"+origin)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"run.sh": "a\nb\n", "data": "large"} {
		if got, err := os.ReadFile(filepath.Join(source.Path, name)); string(got) != want {
			t.Errorf("%s holds %q (%v)", name, got, err)
		}
	}
	if _, err := os.Stat(home + "/index"); err == nil {
		t.Error("the index of the user's own repository was written")
	}
}
