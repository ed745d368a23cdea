// Package paper gets a paper's text, from a file, a folder or arXiv, lets a model
// read it, and checks what the model then says stands in it.
package paper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
)

// Limits. The longest paper of PaperBench has 190 KB of text.
const (
	maxTextBytes = 8 << 20
	maxFiles     = 10_000
	pdfTimeout   = 2 * time.Minute
)

// Extensions are those of the files that can be read, the best source of text first.
var Extensions = []string{".md", ".tex", ".txt", ".pdf"}

// companions are the extensions of the other files that belong to a paper.
var companions = []string{".bib", ".bbl", ".sty", ".cls", ".png", ".jpg", ".jpeg", ".eps", ".svg"}

// A Paper is a paper's text, and the files that it came from.
type Paper struct {
	// Text has LaTeX's included files in place, and none of its comments.
	Text string

	dir, main string
	// files is nil for a paper that was named as one file.
	files []string
	plain string
}

// Open reads a PDF, LaTeX, Markdown or text file, or the main one in a folder.
func Open(ctx context.Context, name string) (*Paper, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	p := &Paper{dir: filepath.Dir(name), main: filepath.Base(name)}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		p.dir = name
		if err := p.findMain(); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	switch extension(p.main) {
	case ".pdf":
		p.Text, err = pdfText(ctx, filepath.Join(p.dir, p.main))
	case ".tex":
		p.Text, err = p.latex(p.main, map[string]bool{})
	case ".md", ".txt":
		p.Text, err = p.read(p.main)
	default:
		err = errors.New("it is not a PDF, LaTeX, Markdown or text file")
	}
	switch {
	case err != nil:
	case len(p.Text) > maxTextBytes:
		err = fmt.Errorf("it has over %d MiB of text", maxTextBytes>>20)
	case strings.TrimSpace(p.Text) == "":
		err = errors.New("it has no text; a scan needs OCR first")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(p.dir, p.main), err)
	}
	p.Text = plaintext.Valid(p.Text)
	p.plain = normalize(p.Text)
	return p, nil
}

func extension(name string) string {
	e := strings.ToLower(path.Ext(name))
	if e == ".markdown" {
		return ".md"
	}
	return e
}

// findMain takes paper.md, else the LaTeX document with the most text, else the largest file that can be read.
func (p *Paper) findMain() error {
	type candidate struct {
		name       string
		rank, size int
	}
	var found []candidate
	err := fs.WalkDir(os.DirFS(p.dir), ".", func(name string, d fs.DirEntry, err error) error {
		kind := slices.Index(Extensions, extension(name))
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case !d.Type().IsRegular() || kind < 0 && !slices.Contains(companions, extension(name)):
			return nil
		case len(p.files) == maxFiles:
			return fmt.Errorf("it has over %d files; name the paper's main file", maxFiles)
		}
		p.files = append(p.files, name)
		info, err := d.Info()
		if err != nil || kind < 0 || strings.Contains(strings.ToLower(d.Name()), "readme") {
			return err
		}
		c := candidate{name, 2 + kind, int(info.Size())}
		if extension(name) == ".tex" {
			c.rank = 2 + len(Extensions)
			if own, _ := p.read(name); documentClass.MatchString(own) {
				whole, _ := p.latex(name, map[string]bool{})
				c.rank = 1
				c.size = len(whole)
			}
		} else if name == "paper.md" {
			c.rank = 0
		}
		found = append(found, c)
		return nil
	})
	if err != nil || len(found) == 0 {
		return cmp.Or(err, errors.New("it holds no PDF, LaTeX, Markdown or text file"))
	}
	p.main = slices.MinFunc(found, func(a, b candidate) int { return cmp.Or(a.rank-b.rank, b.size-a.size) }).name
	return nil
}

// read returns a text file of the paper's folder. No name leads outside that.
func (p *Paper) read(name string) (string, error) {
	if info, err := os.Stat(filepath.Join(p.dir, name)); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	f, err := os.OpenInRoot(p.dir, name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxTextBytes+1))
	if len(data) > maxTextBytes {
		err = fmt.Errorf("it has over %d MiB of text", maxTextBytes>>20)
	}
	return string(plaintext.Decode(data)), err
}

var (
	documentClass = regexp.MustCompile(`(?m)^[^%\n]*\\document(class|style)`)
	// A percent sign starts a comment unless it is escaped or is part of an address.
	lineComment  = regexp.MustCompile(`(?m)\\(?:url|href)\{[^}\n]*\}|\\.|%.*$`)
	blockComment = regexp.MustCompile(`(?s)\\begin\{comment\}.*?\\end\{comment\}|\\iffalse\b.*?\\(?:fi|else)\b`)
	inclusion    = regexp.MustCompile(`\\(?:input|include|subfile)(?:\s*\{([^}]+)\}|\s+([\w./-]+))`)
)

// latex returns a LaTeX file with its includes expanded, each once. It drops comments and disabled blocks, so that a result that was
// never published cannot be quoted.
func (p *Paper) latex(name string, seen map[string]bool) (string, error) {
	seen[name] = true
	text, err := p.read(name)
	text = lineComment.ReplaceAllStringFunc(text, func(s string) string {
		if s[0] == '%' {
			return ""
		}
		return s
	})
	text, _, _ = strings.Cut(blockComment.ReplaceAllString(text, ""), `\end{document}`)
	room := maxTextBytes - len(text)
	return inclusion.ReplaceAllStringFunc(text, func(command string) string {
		m := inclusion.FindStringSubmatch(command)
		target := strings.TrimSpace(m[1] + m[2])
		for _, file := range []string{path.Clean(target + ".tex"), path.Clean(target), path.Join(path.Dir(name), target+".tex")} {
			if seen[file] || room < 0 {
				continue
			}
			if included, err := p.latex(file, seen); err == nil {
				room -= len(included)
				return included
			}
		}
		return command
	}), err
}

// pdfText extracts a PDF's text in the order in which it was typeset, which keeps a table's rows whole and columns apart.
func pdfText(ctx context.Context, file string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pdfTimeout)
	defer cancel()
	file, err := filepath.Abs(file)
	if err != nil {
		return "", err
	}
	text := plaintext.NewExcerpt(2 * maxTextBytes)
	stderr := plaintext.NewExcerpt(300)
	cmd := exec.CommandContext(ctx, "pdftotext", "-raw", "-enc", "UTF-8", "-nopgbrk", file, "-")
	cmd.Stdout = text
	cmd.Stderr = stderr
	switch err := cmd.Run(); {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New(
			"reading a PDF needs pdftotext; install poppler (on Debian, poppler-utils), or give the paper as LaTeX or Markdown")
	case err != nil:
		return "", fmt.Errorf("pdftotext cannot read it (%w): %s", err, plaintext.Line(stderr.String(), 300))
	}
	return text.String(), nil
}

// Save puts the paper's files in a folder. A PDF gets its text beside it, which is what a judge reads.
func (p *Paper) Save(dir string) error {
	copies := map[string]string{}
	for _, name := range p.files {
		copies[name] = name
	}
	text := "paper" + extension(p.main)
	if text == "paper.pdf" {
		text = "paper.txt"
		if p.files == nil {
			copies["paper.pdf"] = p.main
		}
	} else if p.files != nil {
		text = ""
	}
	for to, from := range copies {
		data, err := os.ReadFile(filepath.Join(p.dir, from))
		if err != nil {
			return err
		}
		if err := record.WriteFile(filepath.Join(dir, to), data); err != nil {
			return err
		}
	}
	if text == "" {
		return nil
	}
	return record.WriteFile(filepath.Join(dir, text), []byte(p.Text))
}

// Local returns the names under which a folder of papers has one: a folder, or else files.
func Local(papers, id string) (names []string) {
	if papers == "" {
		return nil
	}
	if list, _ := os.ReadDir(filepath.Join(papers, id)); len(list) > 0 {
		return []string{id}
	}
	for _, extension := range Extensions {
		if info, err := os.Stat(filepath.Join(papers, id+extension)); err == nil && info.Mode().IsRegular() {
			names = append(names, id+extension)
		}
	}
	return names
}
