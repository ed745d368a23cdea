package judge

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// A syntax says how a language writes comments.
type syntax struct {
	line  []string
	block [][2]string
	// docstrings makes a comment of a triple-quoted string that starts a line.
	docstrings bool
}

var (
	slashStar = [][2]string{{"/*", "*/"}}
	syntaxes  = map[string]syntax{
		".py .pyx .ipynb": {line: []string{"#"}, docstrings: true},
		".jl":             {line: []string{"#"}, block: [][2]string{{"#=", "=#"}}, docstrings: true},
		".c .h .cc .cpp .cxx .hpp .hxx .cu .cuh .go .rs .java .js .ts .scala .kt .swift .cs .stan": {
			line:  []string{"//"},
			block: slashStar,
		},
		".m":                  {line: []string{"%", "#"}, block: [][2]string{{"%{", "%}"}}},
		".f .f90 .f95 .f03":   {line: []string{"!"}},
		".lua .hs .sql .lean": {line: []string{"--"}, block: slashStar},
		".lisp .scm .ctl":     {line: []string{";"}},
		".ini .cfg":           {line: []string{"#", ";"}},
	}
)

func syntaxOf(f filetools.File) syntax {
	for extensions, s := range syntaxes {
		if slices.Contains(strings.Fields(extensions), f.Extension()) {
			return s
		}
	}
	return syntax{line: []string{"#"}}
}

// isSource reports whether a file, by its name, can hold code or configuration, as opposed to prose or data.
func isSource(f filetools.File) bool {
	name := strings.ToLower(path.Base(f.Path))
	switch kind := f.Kind(); {
	case f.Type != evidence.File || kind == filetools.Image || kind == filetools.Array:
		return false
	case f.Extension() == ".txt":
		return strings.HasPrefix(name, "requirements") || name == "cmakelists.txt"
	case f.Extension() == "":
		return f.Executable && name != "readme" || strings.HasSuffix(name, "file") // Makefile, Dockerfile, Snakefile
	}
	return !slices.Contains(proseAndData, f.Extension())
}

// proseAndData are the extensions of files that hold no code.
var proseAndData = strings.Fields(".md .markdown .mdx .rst .adoc .org .text .rtf .tex .html .htm .pdf .svg .log .out .err .csv .tsv .jsonl")

// A lexer tells code from comments, a line at a time.
type lexer struct {
	syntax
	// closer ends the block comment or long string that is open.
	closer    string
	inComment bool
}

// mark reports for each byte of the next line whether it is code.
func (l *lexer) mark(line []byte) []bool {
	code := make([]bool, len(line))
	var quote byte
	for i := 0; i < len(line); {
		rest := line[i:]
		step := 1
		isCode := true
		starts := func(s string) bool { return len(rest) >= len(s) && string(rest[:len(s)]) == s }
		block := slices.IndexFunc(l.block, func(b [2]string) bool { return starts(b[0]) })
		switch {
		case l.closer != "":
			isCode = !l.inComment
			if starts(l.closer) {
				step = len(l.closer)
				l.closer = ""
			}
		case quote != 0:
			switch rest[0] {
			case '\\':
				step = 2
			case quote:
				quote = 0
			}
		case block >= 0:
			l.closer = l.block[block][1]
			l.inComment = true
			step = len(l.block[block][0])
			isCode = false
		case l.docstrings && (starts(`"""`) || starts(`'''`)):
			l.closer = string(rest[:3])
			l.inComment = len(bytes.Trim(line[:i], " \trRuU")) == 0
			step = 3
			isCode = !l.inComment
		case slices.ContainsFunc(l.line, starts) && (i == 0 || line[i-1] != '$' && line[i-1] != '{'): // $# and ${#x} are shell
			return code
		case (rest[0] == '"' || rest[0] == '\'') && bytes.IndexByte(rest[1:], rest[0]) >= 0:
			quote = rest[0]
		}
		for end := min(i+step, len(line)); i < end; i++ {
			code[i] = isCode
		}
	}
	return code
}

// scanSource visits each line without its white space, and says which of its bytes are code.
func scanSource(ctx context.Context, f filetools.File, visit func(number int, text []byte, code []bool) bool) error {
	const longestLine = 1 << 20
	l := lexer{syntax: syntaxOf(f)}
	var line []byte
	number := 0
	more := true
	flush := func() {
		var text []byte
		var code []bool
		marks := l.mark(line)
		for i, r := range string(line) {
			if !unicode.IsSpace(r) {
				text = append(text, string(r)...)
				code = append(code, slices.Repeat(marks[i:i+1], len(text)-len(code))...)
			}
		}
		more = visit(number, text, code)
		line = line[:0]
	}
	err := f.Scan(ctx, func(p filetools.Piece) bool {
		if p.Line != number && number > 0 {
			flush()
		}
		number = p.Line
		if len(line) < longestLine {
			line = append(line, p.Text...)
		}
		return more
	})
	if more && err == nil {
		flush()
	}
	if filetools.IsUnusable(err) {
		return nil
	}
	return err
}

// substantial reports whether the text has a few letters or digits outside comments.
func substantial(text []byte, code []bool) bool {
	n := 0
	for i, r := range string(text) {
		if code[i] && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			n++
		}
	}
	return n >= 3
}

// holdsCode reports whether a file is source code with more in it than comments.
func holdsCode(ctx context.Context, f filetools.File) (found bool, err error) {
	if !isSource(f) {
		return false, nil
	}
	err = scanSource(ctx, f, func(_ int, text []byte, code []bool) bool {
		found = substantial(text, code)
		return !found
	})
	return found, err
}

// quotesCode reports whether a checked citation quotes more than comments.
func quotesCode(ctx context.Context, f filetools.File, c rubric.Citation) (bool, error) {
	if !isSource(f) {
		return false, nil
	}
	var cited []byte
	var marks []bool
	err := scanSource(ctx, f, func(number int, text []byte, code []bool) bool {
		if number >= c.FirstLine {
			cited = append(cited, text...)
			marks = append(marks, code...)
		}
		return number < c.LastLine
	})
	quote := []byte(strings.Join(strings.Fields(c.Quote), ""))
	at := bytes.Index(cited, quote)
	return at >= 0 && substantial(quote, marks[at:]), err
}
