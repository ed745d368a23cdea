package filetools

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/reprise-eval/reprise/internal/model/toolloop"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// Listing is the file's line in a list of files.
func (f File) Listing() string {
	name := oneLine(f.FullName())
	switch f.Type {
	case evidence.File:
		return fmt.Sprintf("%s (%d bytes)", name, f.Size)
	case evidence.Omitted:
		return fmt.Sprintf("%s (not kept: %s)", name, plaintext.Line(f.Reason, 100))
	}
	return fmt.Sprintf("%s (a %s, which cannot be read)", name, f.Type)
}

// A pager collects the lines of one page of a long answer.
type pager struct {
	offset, room int
	seen, shown  int
	text         strings.Builder
	full         bool
}

// add appends a line unless it lies before the offset, and reports whether there is room for more.
func (p *pager) add(line func() string) bool {
	p.seen++
	if p.seen <= p.offset {
		return true
	}
	text := line()
	p.full = p.shown > 0 && p.text.Len()+len(text) >= p.room
	if !p.full {
		p.text.WriteString(text + "\n")
		p.shown++
	}
	return !p.full
}

func (p *pager) result(label, none string) toolloop.Result {
	switch {
	case p.shown == 0:
		return toolloop.Result{Text: none}
	case p.full:
		return toolloop.Textf("%sThere is more: continue with offset=%d.", Fence(label, p.text.String()), max(p.offset, 0)+p.shown)
	}
	return toolloop.Result{Text: Fence(label, p.text.String()) + "That is all."}
}

var (
	folderParam = toolloop.Param{Name: "path", Type: "string", Description: "A folder or file. Default: everything."}
	offsetParam = toolloop.Param{Name: "offset", Type: "integer", Description: "How many results to skip."}
)

func (f Files) listTool() toolloop.Tool {
	type arguments struct {
		Path   string `json:"path"`
		Offset int    `json:"offset"`
	}
	return newTool(ListTool, "List the files in a folder and below it.", []toolloop.Param{folderParam, offsetParam},
		func(_ context.Context, args arguments) (toolloop.Result, error) {
			page := pager{offset: args.Offset, room: f.page()}
			for file := range f.under(args.Path) {
				if !page.add(file.Listing) {
					break
				}
			}
			return page.result("files", "There are no files there. Paths start with "+f.rootNames()+"."), nil
		})
}

type searchArguments struct {
	Query  string `json:"query"`
	Regex  bool   `json:"regex"`
	Path   string `json:"path"`
	Offset int    `json:"offset"`
}

func (f Files) searchTool() toolloop.Tool {
	return newTool(SearchTool, "Find the lines that contain some text, in any letter case.", []toolloop.Param{
		{Name: "query", Type: "string", Description: "The text to find.", Required: true},
		{Name: "regex", Type: "boolean", Description: "Read the query as an RE2 regular expression."},
		folderParam, offsetParam,
	}, f.search)
}

// longestQuery is also how much of a long line is carried from piece to piece, so that no match falls between two.
const longestQuery = 256

func (f Files) search(ctx context.Context, args searchArguments) (toolloop.Result, error) {
	find, err := newMatcher(args.Query, args.Regex)
	if err != nil {
		return toolloop.Result{}, err
	}
	page, searched := pager{offset: args.Offset, room: f.page() / 2}, 0
	for file := range f.under(args.Path) {
		if kind := file.Kind(); file.Type != evidence.File || kind == Array || kind == Image {
			continue
		}
		searched++
		var window []byte
		matched := 0
		err := file.Scan(ctx, func(p Piece) bool {
			carried := min(len(window), p.Column, longestQuery)
			window = append(append(window[:0], window[len(window)-carried:]...), p.Text...)
			if p.Line == matched {
				return true
			}
			at := find(window)
			if at < 0 {
				return true
			}
			matched = p.Line
			at = min(at, len(window))
			return page.add(func() string {
				around := window[max(at-80, 0):min(at+160, len(window))]
				return fmt.Sprintf("%s:%d|%s", oneLine(file.FullName()), p.Line, bytes.ReplaceAll(around, []byte("\r"), []byte(" ")))
			})
		})
		if err != nil && !IsUnusable(err) {
			return toolloop.Result{}, err
		}
		if page.full {
			break
		}
	}
	return page.result("matches", fmt.Sprintf("No match in %d files. Paths start with %s.", searched, f.rootNames())), nil
}

// newMatcher returns a function that says about where the query matches, or -1.
func newMatcher(query string, isRegex bool) (func([]byte) int, error) {
	if query == "" || len(query) > longestQuery {
		return nil, unusable("the query must have 1 to %d bytes", longestQuery)
	}
	if !isRegex {
		lower := bytes.ToLower([]byte(query))
		return func(text []byte) int { return bytes.Index(bytes.ToLower(text), lower) }, nil
	}
	pattern, err := regexp.Compile("(?i)" + query)
	if err != nil {
		return nil, unusable("%v", err)
	}
	return func(text []byte) int {
		if at := pattern.FindIndex(text); at != nil {
			return at[0]
		}
		return -1
	}, nil
}
