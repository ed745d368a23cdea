package filetools

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/model/toolloop"
)

// cost is what a piece takes up when it is shown with its line number.
func (p Piece) cost() int { return len(p.Text) + 6 }

func (p Piece) clone() Piece {
	p.Text = bytes.Clone(p.Text)
	return p
}

// numbered shows neighbouring pieces as "12|text". A line that starts midway is marked.
func numbered(pieces []Piece) string {
	var b strings.Builder
	for i, p := range pieces {
		if i > 0 && p.Column == 0 {
			b.WriteByte('\n')
		}
		if i == 0 || p.Column == 0 {
			fmt.Fprintf(&b, "%d|", p.Line)
		}
		if i == 0 && p.Column > 0 {
			b.WriteString("…")
		}
		b.Write(bytes.ReplaceAll(p.Text, []byte("\r"), []byte(" ")))
	}
	return b.String()
}

// A tail keeps the last pieces that fit in a limit, and always the very last.
type tail struct {
	limit, size int
	pieces      []Piece
	dropped     bool
}

func (t *tail) add(p Piece) {
	t.pieces = append(t.pieces, p.clone())
	t.size += p.cost()
	for t.size > t.limit && len(t.pieces) > 1 {
		t.size -= t.pieces[0].cost()
		t.pieces = t.pieces[1:]
		t.dropped = true
	}
}

// Excerpt returns the file's numbered lines in about limit bytes, not fenced. If
// they do not all fit, it keeps the start and more of the end, where results and errors are.
func (f File) Excerpt(ctx context.Context, limit int) (text string, whole bool, err error) {
	var head []Piece
	end := tail{limit: limit}
	err = f.Scan(ctx, func(p Piece) bool {
		if len(end.pieces) == 0 && end.limit-p.cost() >= limit*2/3 {
			head = append(head, p.clone())
			end.limit -= p.cost()
		} else {
			end.add(p)
		}
		return true
	})
	if !end.dropped {
		return numbered(append(head, end.pieces...)), true, err
	}
	gap := fmt.Sprintf("\n[left out: all from here to line %d]\n", end.pieces[0].Line)
	return strings.TrimPrefix(numbered(head)+gap, "\n") + numbered(end.pieces), false, err
}

type readArguments struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	Lines     int    `json:"lines"`
	Column    int    `json:"column"`
}

func (f Files) readTool() toolloop.Tool {
	return newTool(ReadTool, "Read a page of a file, with line numbers.", []toolloop.Param{
		pathParam,
		{Name: "start_line", Type: "integer", Description: "Default 1. Negative reads the end: -50 is the last 50 lines."},
		{Name: "lines", Type: "integer", Description: "The most lines to show. Default: a page."},
		{Name: "column", Type: "integer", Description: "Bytes to skip in a very long first line."},
	}, f.read)
}

func (f Files) read(ctx context.Context, args readArguments) (toolloop.Result, error) {
	file, err := f.Find(args.Path)
	if err != nil {
		return toolloop.Result{}, err
	}
	if args.StartLine < 0 {
		return f.readEnd(ctx, file, -args.StartLine)
	}
	var page []Piece
	start := max(args.StartLine, 1)
	room := f.page()
	lines := 0
	footer := "That is the end of the file."
	err = file.Scan(ctx, func(p Piece) bool {
		lines = p.Line
		if p.Line < start || p.Line == start && args.Column > 0 && p.Column+len(p.Text) <= args.Column {
			return true
		}
		room -= p.cost()
		if room >= 0 && (args.Lines <= 0 || p.Line-start < args.Lines) {
			page = append(page, p.clone())
			return true
		}
		footer = fmt.Sprintf("There is more: continue with start_line=%d", p.Line)
		if p.Column > 0 {
			footer += fmt.Sprintf(" and column=%d", p.Column)
		}
		footer += "."
		return false
	})
	if len(page) == 0 {
		return toolloop.Textf("There is nothing there: the file has %d lines.", lines), err
	}
	return toolloop.Result{Text: Fence(file.FullName(), numbered(page)) + footer}, err
}

func (f Files) readEnd(ctx context.Context, file File, lines int) (toolloop.Result, error) {
	end := tail{limit: f.page()}
	err := file.Scan(ctx, func(p Piece) bool {
		end.add(p)
		return true
	})
	if len(end.pieces) == 0 {
		return toolloop.Textf("The file is empty."), err
	}
	last := end.pieces[len(end.pieces)-1].Line
	page := slices.DeleteFunc(end.pieces, func(p Piece) bool { return last-p.Line >= max(lines, 1) })
	return toolloop.Result{Text: Fence(file.FullName(), numbered(page)) + "That is the end of the file."}, err
}
