package plaintext

import (
	"bytes"
	"errors"
	"io"
)

// Replace returns a reader of r's bytes in which each occurrence of old, which must not be empty, has become with.
func Replace(r io.Reader, old, with string) io.Reader {
	return &replacer{source: r, old: []byte(old), with: []byte(with)}
}

type replacer struct {
	source    io.Reader
	old, with []byte
	// unread has come from the source, and may end in the beginning of old. ready is for the caller.
	unread, ready bytes.Buffer
	err           error
}

func (r *replacer) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && r.err == nil {
		r.fill()
	}
	if r.ready.Len() == 0 {
		return 0, r.err
	}
	return r.ready.Read(p)
}

func (r *replacer) fill() {
	const chunk = 32 << 10
	_, r.err = io.CopyN(&r.unread, r.source, int64(max(chunk, len(r.old))))
	for {
		at := bytes.Index(r.unread.Bytes(), r.old)
		if at < 0 {
			break
		}
		r.ready.Write(r.unread.Next(at))
		r.ready.Write(r.with)
		r.unread.Next(len(r.old))
	}
	undecided := len(r.old) - 1
	if errors.Is(r.err, io.EOF) {
		undecided = 0
	}
	r.ready.Write(r.unread.Next(max(0, r.unread.Len()-undecided)))
}
