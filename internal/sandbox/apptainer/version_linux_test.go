package apptainer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReleaseThatIgnoresOurOptionsIsRefused(t *testing.T) {
	for version, refused := range map[string]bool{"1.1.9-1.el8": true, "1.2.0": false, "1.10.1": false} {
		program := filepath.Join(t.TempDir(), "apptainer")
		if err := os.WriteFile(program, []byte("#!/bin/sh\necho apptainer version "+version), 0o755); err != nil {
			t.Fatal(err)
		}
		if _, err := New(program).Ping(t.Context()); (err != nil) != refused ||
			refused && !strings.Contains(fmt.Sprint(err), "1.2 or later") {
			t.Errorf("%s: got %v", version, err)
		}
	}
}
