package plaintext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Undecodable stands in decoded text for each byte that was not UTF-8.
const Undecodable = "\uFFFD"

// NotUTF8 ends a message about text in which Undecodable matters.
const NotUTF8 = Undecodable + " stands for a byte that is not UTF-8; write the file as UTF-8"

// newDecoder is the one place where bytes become text. It reads UTF-8, with or without a byte order mark, and UTF-16 with one.
// It guesses no other encoding: invalid decides what becomes of bytes that are not UTF-8.
func newDecoder(invalid transform.Transformer) transform.Transformer {
	// invalid is not BOMOverride's fallback, because a UTF-8 mark would bypass that.
	return transform.Chain(unicode.BOMOverride(transform.Nop), invalid)
}

// NewReader decodes a stream into UTF-8, putting Undecodable in place of invalid bytes. It leaves line ends as they are.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, newDecoder(unicode.UTF8.NewDecoder()))
}

// Decode returns a file's content as UTF-8 with LF line ends, putting Undecodable in place of invalid bytes.
// A stray byte in a log or a comment thus spoils nothing else.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(newDecoder(unicode.UTF8.NewDecoder()), data) // This decoder cannot fail.
	return normalize(text)
}

// normalize turns CRLF and CR into LF, and drops the extra byte order marks that a tool leaves if it keeps one and adds another.
func normalize(text []byte) []byte {
	for starts(text, "\uFEFF") {
		text = text[len("\uFEFF"):]
	}
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}

// Text is Decode for a file that must be text. Its error says what the file is instead.
func Text(data []byte) ([]byte, error) {
	text := Decode(data)
	if err := NotText(text); err != nil {
		return nil, err
	}
	return text, nil
}

// StrictText is Text for a file in which every character counts. An invalid byte is an error that names its line.
func StrictText(data []byte) ([]byte, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	if valid, _, err := transform.Bytes(newDecoder(encoding.UTF8Validator), data); err != nil {
		line := 1 + bytes.Count(normalize(valid), []byte("\n"))
		return nil, fmt.Errorf("line %d has a byte that is not UTF-8; save the file as UTF-8", line)
	}
	return text, nil
}

// NotText says what decoded content is, if it is not text.
func NotText(decoded []byte) error {
	const checkedForNUL = 16 // characters
	firstNUL := bytes.IndexByte(decoded[:min(len(decoded), checkedForNUL*utf8.UTFMax)], 0)
	switch {
	case starts(decoded, "version https://git-lfs.github.com/spec/"):
		return errors.New("it is a Git LFS pointer, not the file itself; run `git lfs pull` in its repository")
	case starts(decoded, "PK\x03\x04"):
		return errors.New("it is a zip archive, such as .xlsx or .docx; save it as plain text")
	case starts(decoded, "\x1F"+Undecodable): // what is left of 1F 8B
		return errors.New("it is compressed with gzip; save it as plain text")
	case starts(decoded, `{\rtf`):
		return errors.New("it is rich text (RTF); save it as plain text")
	case firstNUL >= 0 && utf8.RuneCount(decoded[:firstNUL]) < checkedForNUL:
		return errors.New("it is binary, UTF-32, or UTF-16 without a byte order mark; save it as UTF-8 text")
	}
	return nil
}

func starts(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
