package compare

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/net/html"

	"github.com/reprise-eval/reprise/internal/datafile/figure"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

// This file compares a report that knitr has typeset. Its tables and pictures cannot be read back. What its code printed can, since
// knitr begins each such line with "##", in every format.

// IsTypeset reports whether a name is that of a PDF or Word file.
func IsTypeset(name string) bool { return extensionOf(name) == ".pdf" || extensionOf(name) == ".docx" }

// typewriter undoes what a typesetter does to the characters of code.
var typewriter = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`, "−", "-", "\u00a0", " ", "ﬁ", "fi", "ﬂ", "fl", "ﬀ", "ff")

// parseReport reads the lines that a report's code printed, from PDF, Word or HTML.
func parseReport(ctx context.Context, name string, data []byte) (*Document, error) {
	var text string
	var err error
	switch extensionOf(name) {
	case ".pdf":
		text, err = figure.PDFText(ctx, data)
	case ".docx":
		text, err = wordText(data)
	default:
		text = markupText(data, "pre")
	}
	if err != nil {
		return nil, err
	}
	var printed strings.Builder
	for line := range strings.Lines(plaintext.Valid(text)) {
		if rest, isPrinted := strings.CutPrefix(strings.TrimSpace(line), "##"); isPrinted {
			// A PDF does not keep the spaces between columns.
			fmt.Fprintln(&printed, strings.Join(strings.Fields(typewriter.Replace(rest)), " "))
		}
	}
	d := &Document{isNotebook: true}
	d.addText(textPlace{}, printed.String())
	if d.isFull() {
		return nil, errTooManyNumbers
	}
	return d, nil
}

func wordText(data []byte) (string, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return "", errors.New("it is not a Word file")
	}
	body, err := archive.Open("word/document.xml")
	if err != nil {
		return "", errors.New("it is not a Word file")
	}
	defer body.Close()
	markup, err := readLimited(body, MaxFileBytes)
	return markupText(markup, "w:p", "w:br"), err
}

// markupText returns the text of HTML or XML, with a line break at each of some tags.
func markupText(markup []byte, breaks ...string) string {
	isBreak := set(strings.Join(breaks, " "))
	var text strings.Builder
	for tokens := html.NewTokenizer(bytes.NewReader(markup)); ; {
		switch tokens.Next() {
		case html.ErrorToken:
			return text.String()
		case html.TextToken:
			text.Write(tokens.Text())
		default:
			if tag, _ := tokens.TagName(); isBreak[string(tag)] {
				text.WriteByte('\n')
			}
		}
	}
}
