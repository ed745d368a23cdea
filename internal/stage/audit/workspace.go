package audit

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/trace"
	"github.com/reprise-eval/reprise/internal/task"
)

// maxRememberedBytes bounds the memory that holds the files which the agent wrote.
const maxRememberedBytes = 64 << 20

// A workspace is what the trace has shown of the files that the agent wrote.
type workspace struct {
	blacklist []string
	// replayDir is where the replay places the submission.
	replayDir string
	files     map[string]file
	// latest maps a file's name to the last path written under it, since the trace does not show a shell's working directory.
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

// contextWithin returns the context of a step that lies inside this file.
func (f file) contextWithin(c stepContext) stepContext {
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

func (w *workspace) newReader(seq int) *shellReader {
	return &shellReader{workspace: w, seq: seq, dir: task.SubmissionDir, variables: map[string]string{}}
}

// resolve returns the absolute form of a path, or unknown.
func (r *shellReader) resolve(name string) string {
	switch {
	case name == "" || name[0] == '~' || strings.HasPrefix(name, unknown):
		return unknown
	case path.IsAbs(name):
		return path.Clean(name)
	}
	return path.Join(r.dir, name)
}

// find returns a file's content as far as it is known. With anywhere, a file of that name in another folder will do.
func (r *shellReader) find(name string, anywhere bool) file {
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

// write records a write, and remembers the content so that a later run of the file can be followed.
func (r *shellReader) write(name, content string, appends bool, c stepContext) {
	at := r.resolve(name)
	r.writes = append(r.writes, step{target: at, stepContext: c})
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

func (r *shellReader) read(name string, c stepContext, shows bool) {
	r.reads = append(r.reads, step{target: r.resolve(name), stepContext: c, shows: shows})
}

func (r *shellReader) readAll(names []string, c stepContext, shows bool) {
	for _, name := range names {
		r.read(name, c, shows)
	}
}

var patchedFile = plaintext.Pattern(`(?m)^\*\*\* (Add|Update) File: (.+)\n((?:[ +@-].*\n)*)`)

// toolCall reads a tool call by the names of its arguments, which vary less between agents than the names of tools.
// It returns the shell text, if the call has any.
func (r *shellReader) toolCall(call trace.ToolCall) (script string) {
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
	c := stepContext{decisive: true}
	for _, m := range patchedFile().FindAllStringSubmatch(text("input", "patch", "command"), -1) {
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
		r.read(name, stepContext{}, false)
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
