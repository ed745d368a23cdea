package evidence_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

func TestASecretIsRestoredAndNeverStored(t *testing.T) {
	const token = "hf_canary0123456789"
	dir := t.TempDir()
	content := strings.Repeat("\x00\xff", 1<<20) + token + "-longer " + token
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "settings"), []byte(content), 0o644),
		os.WriteFile(filepath.Join(dir, token+".txt"), nil, 0o644),
		os.Symlink("/data/"+token, filepath.Join(dir, "link")),
	); err != nil {
		t.Fatal(err)
	}
	plain := evidence.NewStore(t.TempDir())
	store := plain.Masking([]evidence.Secret{{Name: "A", Value: token}, {Name: "B", Value: token + "-longer"}})
	snapshot, err := store.Freeze(t.Context(), dir, evidence.Halted, nil)
	if err != nil {
		t.Fatal(err)
	}
	if e, _ := snapshot.Find("[redacted:A].txt"); e.Type != evidence.Omitted {
		t.Errorf("the file that is named by the secret is %+v", e)
	}
	for _, c := range []struct {
		store        *evidence.Store
		ending, link string
	}{
		{plain, "\xff[redacted:B] [redacted:A]", "/data/[redacted:A]"},
		{store, content, "/data/" + token},
	} {
		to := t.TempDir()
		if err := c.store.Restore(t.Context(), snapshot, to); err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(filepath.Join(to, "settings"))
		link, _ := os.Readlink(filepath.Join(to, "link"))
		if !strings.HasSuffix(string(data), c.ending) || link != c.link {
			t.Errorf("restored a file that ends in %q, and a link to %s", data[max(0, len(data)-60):], link)
		}
	}
}
