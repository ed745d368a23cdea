package agent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image"
	_ "image/gif" // the formats that every vendor takes
	_ "image/jpeg"
	_ "image/png"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox"
)

const (
	defaultPageLines = 200
	maxEditBytes     = 8 << 20
	fileTimeout      = 2 * time.Minute
	// The image limits are within what the vendors accept, also with many images in one request.
	maxImageBytes = 3 << 20
	maxImageSide  = 2000
)

// fileTools returns the tools that read and write files. They run inside the sandbox, so the host never resolves a path
// that an agent wrote.
func (a *attempt) fileTools() []toolloop.Tool {
	path := toolloop.Param{Name: "path", Type: "string", Description: "Absolute, or relative to your working directory.", Required: true}
	return []toolloop.Tool{
		toolloop.NewTool("read_file", "Read a page of a text file, with line numbers.", []toolloop.Param{
			path, {Name: "start_line", Type: "integer", Description: "Default 1."},
			{Name: "max_lines", Type: "integer", Description: fmt.Sprintf("Default %d.", defaultPageLines)},
		}, a.readFile),
		toolloop.NewTool("write_file", "Create or replace a file, and the folders above it.", []toolloop.Param{
			path, {Name: "content", Type: "string", Description: "The whole text.", Required: true},
		}, a.writeFile),
		toolloop.NewTool("edit_file", "Replace exact text in a file.", []toolloop.Param{
			path, {Name: "old_text", Type: "string", Description: "It must occur exactly once, unless replace_all is set.", Required: true},
			{Name: "new_text", Type: "string", Description: "What replaces it.", Required: true},
			{Name: "replace_all", Type: "boolean", Description: "Replace every occurrence."},
		}, a.editFile),
		toolloop.NewTool("view_image", "Look at a PNG, JPEG or GIF file.", []toolloop.Param{path}, a.viewImage),
	}
}

type fileArgs struct {
	Path       string `json:"path"`
	StartLine  int    `json:"start_line"`
	MaxLines   int    `json:"max_lines"`
	Content    string `json:"content"`
	OldText    string `json:"old_text"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all"`
}

// onFile runs a script with the path as $1, and returns up to limit bytes of
// its output. If the script fails, failure is a message for the model.
func (a *attempt) onFile(
	ctx context.Context, script, path string, stdin io.Reader, limit int, args ...string,
) (out []byte, failure string, err error) {
	if path == "" || len(path) > 4096 || strings.ContainsRune(path, 0) {
		return nil, "Error: that is not a path.", nil
	}
	stdout := &firstBytesWriter{limit: limit}
	stderr := plaintext.NewExcerpt(1024)
	exit, err := a.Machine.Exec(ctx, sandbox.Command{
		Args:    append([]string{"bash", "-c", script, "bash", path}, args...),
		Stdin:   stdin,
		Stdout:  stdout,
		Stderr:  stderr,
		Timeout: fileTimeout,
	})
	if err == nil && exit.Code != 0 {
		failure = "Error: " + cmp.Or(strings.TrimSpace(stderr.String()), "it could not be done in time.")
	}
	return stdout.data, failure, err
}

// A firstBytesWriter keeps the first limit bytes that are written to it, and discards the rest.
type firstBytesWriter struct {
	data  []byte
	limit int
}

func (w *firstBytesWriter) Write(p []byte) (int, error) {
	w.data = append(w.data, p[:min(len(p), w.limit-len(w.data))]...)
	return len(p), nil
}

// readable starts a script that needs $1 to be a readable file.
const readable = `[ -f "$1" ] && [ -r "$1" ] || { echo "$1 is not a readable file" >&2; exit 1; }; `

func (a *attempt) readFile(ctx context.Context, args fileArgs) (toolloop.Result, error) {
	start := max(args.StartLine, 1)
	limit := a.outputLimit()
	const script = readable + `grep -ac '' <"$1"; tail -n "+$2" <"$1" | head -n "$3" | head -c "$4"`
	out, failure, err := a.onFile(ctx, script, args.Path, nil, limit+64,
		strconv.Itoa(start), strconv.Itoa(cmp.Or(max(args.MaxLines, 0), defaultPageLines)), strconv.Itoa(limit+1))
	if failure != "" || err != nil {
		return toolloop.Result{Text: failure}, err
	}
	count, page, _ := strings.Cut(string(out), "\n")
	total, _ := strconv.Atoi(count)
	if page == "" {
		return toolloop.Textf("[The file has %d lines.]", total), nil
	}
	var note string
	if len(page) > limit {
		if end := strings.LastIndexByte(page[:limit], '\n'); end >= 0 {
			page = page[:end+1]
		} else {
			page = page[:limit]
			note = fmt.Sprintf(" The line is cut after %d bytes; use bash for the rest.", limit)
		}
	}
	var b strings.Builder
	last := start - 1
	for line := range strings.Lines(page) {
		last++
		fmt.Fprintf(&b, "%d\t%s\n", last, strings.TrimSuffix(line, "\n"))
	}
	if last < total {
		note += fmt.Sprintf(" Continue with start_line %d.", last+1)
	}
	return toolloop.Textf("%s[Lines %d to %d of %d.%s]", b.String(), start, last, total, note), nil
}

func (a *attempt) writeFile(ctx context.Context, args fileArgs) (toolloop.Result, error) {
	const script = `[ ! -e "$1" ] || [ -f "$1" ] || { echo "$1 is not a regular file" >&2; exit 1; }; ` +
		`mkdir -p -- "$(dirname -- "$1")" && cat >"$1"`
	_, failure, err := a.onFile(ctx, script, args.Path, strings.NewReader(args.Content), 0)
	if failure != "" || err != nil {
		return toolloop.Result{Text: failure}, err
	}
	return toolloop.Textf("Wrote %d bytes to %s.", len(args.Content), args.Path), nil
}

// wholeFile returns a file of at most limit bytes, or else a message for the model.
func (a *attempt) wholeFile(ctx context.Context, path string, limit int) ([]byte, string, error) {
	data, failure, err := a.onFile(ctx, readable+`head -c "$2" <"$1"`, path, nil, limit+1, strconv.Itoa(limit+1))
	if len(data) > limit {
		failure = fmt.Sprintf("Error: %s is over this tool's limit of %d bytes.", path, limit)
	}
	return data, failure, err
}

func (a *attempt) editFile(ctx context.Context, args fileArgs) (toolloop.Result, error) {
	data, failure, err := a.wholeFile(ctx, args.Path, maxEditBytes)
	if failure != "" || err != nil {
		return toolloop.Result{Text: failure}, err
	}
	switch n := bytes.Count(data, []byte(args.OldText)); {
	case n == 0 || args.OldText == "":
		return toolloop.Textf("Error: old_text is not in the file. Read it again, and copy the text exactly."), nil
	case n > 1 && !args.ReplaceAll:
		return toolloop.Textf("Error: old_text occurs %d times. Include more of its surroundings, or set replace_all.", n), nil
	case n*len(args.NewText) > maxEditBytes:
		return toolloop.Textf("Error: the file would grow beyond this tool's limit of %d bytes.", maxEditBytes), nil
	}
	args.Content = strings.ReplaceAll(string(data), args.OldText, args.NewText)
	return a.writeFile(ctx, args)
}

// viewImage decodes the picture first: a vendor's refusal of a broken one would end the attempt.
func (a *attempt) viewImage(ctx context.Context, args fileArgs) (toolloop.Result, error) {
	data, failure, err := a.wholeFile(ctx, args.Path, maxImageBytes)
	if failure != "" || err != nil {
		return toolloop.Result{Text: failure}, err
	}
	const broken = "Error: it is not a whole PNG, JPEG or GIF image (%v)."
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return toolloop.Textf(broken, err), nil
	}
	if max(config.Width, config.Height) > maxImageSide {
		return toolloop.Textf("Error: it is %d by %d pixels. Scale it to at most %d a side.",
			config.Width, config.Height, maxImageSide), nil
	}
	if _, _, err := image.Decode(bytes.NewReader(data)); err != nil {
		return toolloop.Textf(broken, err), nil
	}
	return toolloop.Result{
		Text:   fmt.Sprintf("%s, %d by %d pixels.", args.Path, config.Width, config.Height),
		Images: []model.Image{{MediaType: "image/" + format, Data: data}},
	}, nil
}
