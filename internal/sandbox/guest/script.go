package guest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise-eval/reprise/internal/sandbox"
)

// A tag is a value of the resource limit on file locks, which has no other effect and which children inherit.
// The keeper finds a command's processes by it. Each command has its own, from firstTag up.
const (
	wrapperTag = 2_000_000_000
	firstTag   = 1_000_000_000
)

// plainCat stands in where an image has none. It passes nothing on before a NUL, which is why an end mark ends in one.
const plainCat = `command -v cat >/dev/null || cat() { LC_ALL=C; while IFS= read -rd '' x; do printf '%s\0' "$x"; done; printf %s "$x"; }; `

// wrap returns the request for a command whose Dir, User and Env are complete.
//
// An engine cannot kill an execution, ends its streams when it pleases, and carries
// only UTF-8. So a shell tags the command, and when that has exited writes an end
// mark with its code to each stream. The streams pass through cat, which keeps the
// execution open for as long as a background process may write. The shell holds on to both
// streams, used or not, because containerd ends the input of a process that closes one.
func wrap(shell []string, cmd sandbox.Command, merged bool, tag int64, mark string) Request {
	request := Request{Command: true, User: cmd.User, Terminal: cmd.Terminal != nil, Stdin: cmd.Stdin != nil || cmd.Terminal != nil}
	var setup, words string
	var args []string
	// word passes text as an argument of the shell, and returns the expression that expands to it.
	word := func(text string) string {
		args = append(args, text)
		if utf8.ValidString(text) {
			return fmt.Sprintf(` "${%d}"`, len(args))
		}
		args[len(args)-1] = octal(text)
		setup += fmt.Sprintf(`_%[1]d=$(printf "${%[1]d}."); `, len(args))
		return fmt.Sprintf(` "${_%d%%.}"`, len(args))
	}
	var exports string
	for _, variable := range cmd.Env {
		// The wrapper itself needs the image's PATH, and bash -p would drop the others.
		name, _, _ := strings.Cut(variable, "=")
		if !utf8.ValidString(variable) || slices.Contains([]string{"PATH", "CDPATH", "GLOBIGNORE", "PS1"}, name) {
			exports += "export" + word(variable) + "; "
		} else {
			request.Env = append(request.Env, variable)
		}
	}
	dir := word(cmd.Dir)
	for _, arg := range cmd.Args {
		words += word(arg)
	}
	limit := func(n int64) string { return fmt.Sprintf("{ ulimit -x %[1]d || ulimit -w %[1]d; } 2>/dev/null; ", n) }
	// The shell's own errors go nowhere, or it would report each signal in the command's output.
	run := fmt.Sprintf(`(exec 2>&4 3>&- 4>&-; %scd%s || exit 126; %s%sexec%s); code=$?; `, limit(tag), dir, setup, exports, words)
	end := `printf '` + octal(mark) + `%03d\000' $code`
	script := limit(wrapperTag)
	switch t := cmd.Terminal; {
	case t != nil:
		script += fmt.Sprintf(`trap : INT QUIT; exec 4>&2 2>/dev/null; stty rows %d cols %d; %s%s`, t.Size.Rows, t.Size.Columns, run, end)
	case merged:
		script += fmt.Sprintf(`%sexec 5>&2 2>/dev/null; { %s%s; } 4>&1 5>&- | cat`, plainCat, run, end)
	default:
		script += fmt.Sprintf(`%sexec 5>&2 2>/dev/null; { { %s%s; %[3]s >&4; } 4>&1 >&3 5>&- | cat >&5; } 3>&1 | cat`, plainCat, run, end)
	}
	if cmd.Stdin != nil && cmd.Terminal == nil {
		// Podman may lose the output of a process that ends with input unread. The command's end is marked by now.
		script += "; cat >/dev/null"
	}
	request.Args = slices.Concat(shell, []string{"-c", script, shell[0]}, args)
	return request
}

// unstartable says why no system could start a command, if that is so.
func unstartable(cmd sandbox.Command) string {
	const maxWord, maxTotal = 128<<10 - 1, 1 << 20
	total := 0
	for _, text := range slices.Concat(cmd.Args, cmd.Env, []string{cmd.Dir}) {
		total += len(text)
		if strings.ContainsRune(text, 0) {
			return "an argument or a variable holds a NUL byte"
		}
		if len(text) > maxWord || total > maxTotal {
			return "the argument list is too long"
		}
	}
	if len(cmd.Args) == 0 {
		return "there is no program to run"
	}
	return ""
}

// An output passes a stream on up to its end mark, and discards the rest.
type output struct {
	to   io.Writer
	mark []byte
	// held may be the start of the mark.
	held  []byte
	code  int
	err   error
	ended chan struct{}
	done  bool
}

func newOutput(to io.Writer, mark string) *output {
	return &output{to: cmp.Or(to, io.Discard), mark: []byte(mark), ended: make(chan struct{})}
}

func (o *output) Write(p []byte) (int, error) {
	if o.done {
		return len(p), nil
	}
	data := p
	if len(o.held) > 0 {
		data = append(o.held, p...)
	}
	at := bytes.Index(data, o.mark)
	if at < 0 {
		// Hold back the longest ending that could be the start of the mark.
		at = max(0, len(data)-len(o.mark))
		for !bytes.HasPrefix(o.mark, data[at:]) {
			at++
		}
	}
	o.pass(data[:at])
	if rest := data[at:]; len(rest) < len(o.mark)+3 {
		o.held = bytes.Clone(rest)
	} else {
		o.code, _ = strconv.Atoi(string(rest[len(o.mark):][:3]))
		o.held = nil
		o.done = true
		close(o.ended)
	}
	return len(p), nil
}

func (o *output) pass(data []byte) {
	if len(data) > 0 && o.err == nil {
		_, o.err = o.to.Write(data)
	}
}
