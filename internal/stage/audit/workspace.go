package audit

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task"
)

// maxRememberedBytes bounds the written files that are kept in mind.
const maxRememberedBytes = 64 << 20

// A workspace is what the trace has shown of the files that the agent wrote.
type workspace struct {
	blacklist []string
	// replayDir is where the replay places the submission.
	replayDir string
	files     map[string]file
	// latest maps a file's name to the last path written under it, since the trace does not say where a shell stands.
	latest     map[string]string
	remembered int
	// submission has the files as they were replayed, and is nil until the replay.
	submission *evidence.Tree
}

type file struct {
	content string
	// written is the event that last wrote it.
	written int
}

func (f file) holding(c circumstances) circumstances {
	c.written = cmp.Or(f.written, c.written)
	return c
}

func newWorkspace(t *task.Task) *workspace {
	w := &workspace{blacklist: t.Blacklist, replayDir: task.SubmissionDir, files: map[string]file{}, latest: map[string]string{}}
	if t.Replay != nil {
		w.replayDir = t.Replay.Dir
	}
	return w
}

func (w *workspace) reader(seq int) *reader {
	return &reader{workspace: w, seq: seq, dir: task.SubmissionDir, variables: map[string]string{}}
}

func (r *reader) resolve(name string) string {
	switch {
	case name == "" || name[0] == '~' || strings.HasPrefix(name, unknown):
		return unknown
	case path.IsAbs(name):
		return path.Clean(name)
	}
	return path.Join(r.dir, name)
}

// find returns a file's content as far as it is known. With anywhere, a file of that name in another folder will do.
func (r *reader) find(name string, anywhere bool) file {
	at := r.resolve(name)
	if r.submission != nil {
		inside := strings.TrimPrefix(strings.TrimPrefix(at, task.SubmissionDir+"/"), r.replayDir+"/")
		data, _ := r.submission.ReadFile(inside, maxScriptBytes)
		return file{content: string(plaintext.Decode(data))}
	}
	if f, ok := r.files[at]; ok || !anywhere || path.IsAbs(name) {
		return f
	}
	return r.files[r.latest[path.Base(name)]]
}

func (r *reader) write(name, content string, appends bool, c circumstances) {
	at := r.resolve(name)
	r.writes = append(r.writes, step{target: at, circumstances: c})
	old := r.files[at]
	if appends {
		if content == "" {
			return
		}
		content = old.content + "\n" + content
	}
	content = content[:min(len(content), maxScriptBytes)]
	if size := r.remembered + len(content) - len(old.content); size <= maxRememberedBytes {
		r.remembered = size
		r.files[at] = file{content, r.seq}
		r.latest[path.Base(at)] = at
	}
}

func (r *reader) read(name string, c circumstances, shows bool) {
	r.reads = append(r.reads, step{target: r.resolve(name), circumstances: c, shows: shows})
}

func (r *reader) readAll(names []string, c circumstances, shows bool) {
	for _, name := range names {
		r.read(name, c, shows)
	}
}

var patchedFile = regexp.MustCompile(`(?m)^\*\*\* (Add|Update) File: (.+)\n((?:[ +@-].*\n)*)`)

// toolCall reads a call by its arguments, which agents name more alike than they
// do their tools. It returns the shell text, if the call has any.
func (r *reader) toolCall(call trace.ToolCall) (script string) {
	var arguments map[string]any
	if json.Unmarshal([]byte(call.Arguments), &arguments) != nil {
		arguments = map[string]any{"input": call.Arguments}
	}
	text := func(keys ...string) string {
		for _, key := range keys {
			switch v := arguments[key].(type) {
			case string:
				return v
			case []any:
				var words []string
				for _, word := range v {
					s, _ := word.(string)
					words = append(words, plaintext.ShellQuote(s))
				}
				return strings.Join(words, " ")
			}
		}
		return ""
	}
	c := circumstances{decisive: true}
	for _, m := range patchedFile.FindAllStringSubmatch(text("input", "patch", "command"), -1) {
		var added strings.Builder
		for line := range strings.Lines(m[3]) {
			if rest, ok := strings.CutPrefix(line, "+"); ok {
				added.WriteString(rest)
			}
		}
		r.write(m[2], added.String(), m[1] == "Update", c)
	}
	name := text("path", "file_path", "file")
	whole := text("content", "file_text")
	part := text("new_string", "new_str")
	switch {
	case name != "" && whole+part != "":
		r.write(name, whole+part, whole == "", c)
	case name != "":
		r.read(name, circumstances{}, false)
	case text("url") != "":
		r.fetch([]string{text("url")}, c)
	case text("code") != "":
		r.code(text("code"), c)
	default:
		script = strings.TrimSpace(text("command", "cmd"))
		r.script(script, c)
	}
	return script
}
