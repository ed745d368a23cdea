package trace

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// However a trace is cut or changed, it is read without a panic. One that is whole or only torn can be continued, and keeps its events.
func FuzzTraces(f *testing.F) {
	f.Add("a\n\xff", uint16(30), []byte{})
	f.Add("", uint16(0), []byte("{\"seq\": 3}\n"))
	name := filepath.Join(f.TempDir(), "trace.jsonl")
	f.Fuzz(func(t *testing.T, text string, cut uint16, tail []byte) {
		_ = os.Remove(name)
		write(t, name, text, "b")
		data, err := os.ReadFile(name)
		if err != nil || os.WriteFile(name, append(data[:len(data)-int(cut)%len(data)], tail...), 0o600) != nil {
			t.Fatal(err)
		}
		count := func() (n int, err error) {
			for _, err = range Read(name) {
				if err == nil {
					n++
				}
			}
			return n, err
		}
		before, err := count()
		if err != nil && !errors.Is(err, ErrTorn) {
			if len(tail) == 0 {
				t.Errorf("a trace that was only cut gave %v", err)
			}
			return
		}
		write(t, name, "c")
		if after, err := count(); err != nil || after <= before {
			t.Errorf("%d events became %d: %v", before, after, err)
		}
	})
}
