package filetools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// Kind says how a file becomes text.
type Kind int

// The kinds.
const (
	// Text is anything else, unless its content proves to be binary.
	Text Kind = iota
	// Table is text that can also be read as numbers.
	Table
	Notebook
	Array
	Image
)

// Kind returns the file's kind, judging by its extension.
func (f File) Kind() Kind {
	switch f.Extension() {
	case ".csv", ".tsv", ".json":
		return Table
	case ".ipynb":
		return Notebook
	case ".npy", ".npz", ".h5", ".hdf5":
		return Array
	case ".png", ".jpg", ".jpeg", ".gif", ".webp":
		return Image
	}
	return Text
}

// Extension returns the end of the name in lower case, with its dot.
func (f File) Extension() string { return strings.ToLower(path.Ext(f.Path)) }

// pieceBytes is the most of one line that is held at a time.
const pieceBytes = 512

// A Piece is a line of a file's text form, or a part of a long one.
type Piece struct {
	// Line counts from 1. Column is the number of the line's bytes before this piece.
	Line, Column int
	// Text has no line end, and is valid only until the next piece.
	Text []byte
}

// Scan streams the file's text form until visit returns false.
func (f File) Scan(ctx context.Context, visit func(Piece) bool) error {
	r, err := f.open()
	if err != nil {
		return err
	}
	defer r.Close()
	in := bufio.NewReaderSize(plaintext.NewReader(r), 32<<10)
	// A log is shown even if a program printed binary data to it.
	if head, _ := in.Peek(sniffedCharacters * utf8.UTFMax); f.Extension() != ".log" && isBinary(head) {
		return unusable("%s is a binary file of %d bytes, which cannot be shown", f.FullName(), f.Size)
	}
	for n, at := 0, (Piece{Line: 1}); ; n++ {
		if n%4096 == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		window, err := in.Peek(pieceBytes + 1)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(window) == 0 {
			return nil
		}
		size, next := len(window), Piece{Line: at.Line + 1}
		if end := bytes.IndexByte(window, '\n'); end >= 0 {
			size = end + 1
			at.Text = bytes.TrimSuffix(window[:end], []byte("\r"))
		} else {
			if size > pieceBytes {
				for size = pieceBytes; size > pieceBytes-utf8.UTFMax && !utf8.RuneStart(window[size]); {
					size--
				}
			}
			at.Text = window[:size]
			next = Piece{Line: at.Line, Column: at.Column + size}
		}
		if !visit(at) {
			return nil
		}
		_, _ = in.Discard(size) // already buffered
		at = next
	}
}

// open returns the file's text form, not yet decoded.
func (f File) open() (io.ReadCloser, error) {
	switch f.Kind() {
	case Notebook:
		// A notebook that cannot be parsed is still text.
		if text, _, err := f.notebook(); !IsUnusable(err) {
			return io.NopCloser(strings.NewReader(text)), err
		}
	case Image:
		picture, err := f.picture()
		return io.NopCloser(strings.NewReader(picture.description)), err
	case Array:
		arrays, err := f.arrays()
		if err != nil {
			return nil, err
		}
		r, w := io.Pipe()
		go func() { w.CloseWithError(writeArrays(w, arrays)) }()
		return r, nil
	}
	r, _, err := f.Tree.Open(f.Path)
	return r, err
}

// sniffedCharacters is how much of a file decides whether it is binary.
const sniffedCharacters = 1024

// isBinary reports whether more than 4% of the start of decoded text is control characters that text does not use.
func isBinary(text []byte) bool {
	head := bytes.Runes(text)
	head = head[:min(len(head), sniffedCharacters)]
	controls := 0
	for _, r := range head {
		if r < '\a' || r > '\r' && r < ' ' && r != 0x1b {
			controls++
		}
	}
	return controls > 2 && controls*25 > len(head)
}
