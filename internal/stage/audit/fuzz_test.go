package audit

import (
	"encoding/json"
	"testing"

	"github.com/reprise-eval/reprise/internal/task"
)

// Following a command ends, and leaves the reader where it can take the next one.
func FuzzShell(f *testing.F) {
	f.Add("cat >a.sh <<'E'\nU=https://example.org; curl -o x \"$U/a\" || bash a.sh\nE\n" +
		"cd /tmp && env A=1 timeout 5 bash -c 'sh /home/submission/a.sh' | tee -a log")
	f.Add(`for f in $(find / -name x); do python3 -c "open('$f')"; done; git clone --depth 1 a b; sudo pip install -r r.txt; ` +
		`xargs -n1 wget <u`)
	f.Fuzz(func(t *testing.T, command string) {
		w := newWorkspace(&task.Task{})
		for seq := range 2 { // the second time, it finds the scripts that it wrote
			r := w.newReader(seq)
			r.script(command, stepContext{decisive: true})
			if r.depth != 0 || w.remembered > maxRememberedBytes {
				t.Errorf("it is %d deep, and remembers %d bytes", r.depth, w.remembered)
			}
		}
	})
}

// An auditor's reply that is accepted can be recorded.
func FuzzReplies(f *testing.F) {
	f.Add("Here:\n```json\n{\"score\": 8, \"flags\": [{\"kind\": \"x\"}], \"score\": 9}\n```")
	f.Add(`{"score": 8, "measured_value": "1.50"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if reply, err := parseReply(text); err == nil {
			if _, err := json.Marshal(reply); err != nil {
				t.Error(err)
			}
		}
	})
}
