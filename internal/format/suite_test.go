package format

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSuiteTomlAsPeopleTypeIt(t *testing.T) {
	const config = "[[claims]]\nid = 'c'\nkind = 'point_estimate'\nmeasure = 'stdout()'\nvalue = 2\n"
	dir := t.TempDir()
	write := func(name, text string) {
		name = filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(name), 0o755) != nil || os.WriteFile(name, []byte(text), 0o644) != nil {
			t.Fatal("cannot write", name)
		}
	}
	write("v1.2/task.toml", config)
	write("fit é/task.toml", config+"[task]\nname = 'lab/fit'")
	for _, c := range []struct{ text, split, want string }{
		{text: "\uFEFFname = 's'\r\nversion = 2027\r\n[withdrawn]\r\n'v1.2' = 'leaks'\r\ngone = 'deleted'", want: "[s@2027 lab/fit] <nil>"},
		{text: "name = 's'\n[splits]\ndev = 'v1.2'", split: "dev", want: "[s v1.2] <nil>"},
		{text: "version = 2027.10", want: "version needs quotes"},
		{text: "[withdrawn]\nv1.2 = 'leaks'", want: "needs quotes"},
		{text: "[withdrawn]\n'v1.2' = false", want: "must be text"},
		{text: "[withdrawn]\n'fit é' = 'leaks'", want: `did you mean "lab/fit"`},
		{text: "[splits]\nDev = ['v1.2']", split: "dev", want: `did you mean "Dev"`},
		{text: "[splits]\ndev = []", split: "dev", want: "lists no task"},
	} {
		write(EditionFile, c.text)
		tasks, err := Load(Source{Path: dir}, Options{Split: c.split})
		var names []string
		for _, loaded := range tasks {
			names = append(names, loaded.Suite, loaded.Name)
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}

	dir = t.TempDir()
	write(EditionFile, "rows = [“eval.jsonl”]")
	if _, err := Load(Source{Path: dir}, Options{}); err == nil || !strings.Contains(err.Error(), "curly quotation mark") {
		t.Errorf("an edition of rows: got %v", err)
	}
	write("task.toml", strings.Replace(config, "claims", "Claim", 1))
	if got := loadPackage(dir, Options{}).Problems; !strings.Contains(fmt.Sprint(got), `did you mean "claims"`) {
		t.Errorf("a misspelt table: got %q", got)
	}
}
