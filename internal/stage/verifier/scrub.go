package verifier

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"

	"golang.org/x/text/transform"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

const redacted = "[redacted]"

// freezeScrubbed freezes something into the trial's store with the secrets redacted, leaving out files whose names hold one.
// It goes through a scratch store first, so that no secret is ever written to the job's.
func (s *Site) freezeScrubbed(ctx context.Context, freeze func(*evidence.Store) (evidence.Snapshot, error)) (evidence.Snapshot, error) {
	if len(s.Secrets) == 0 {
		return freeze(s.Store)
	}
	dir, err := os.MkdirTemp(s.dir, "unscrubbed-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = evidence.RemoveAll(dir) }()
	staging := evidence.NewStore(dir)
	files, err := freeze(staging)
	if err != nil {
		return nil, err
	}
	files = files.Filter(func(e evidence.Entry) bool {
		for _, secret := range s.Secrets {
			if strings.Contains(e.Path+"\x00"+e.Target, secret) {
				return false
			}
		}
		return true
	})
	for i, e := range files {
		if e.Type != evidence.File {
			continue
		}
		content, err := staging.Open(e.SHA256)
		if err != nil {
			return nil, err
		}
		files[i].SHA256, files[i].Size, err = s.Store.Put(ctx, scrubbed(content, s.Secrets))
		_ = content.Close()
		if err != nil {
			return nil, err
		}
	}
	return files, s.Store.Sync()
}

// scrubbed returns a reader that replaces each secret by "[redacted]".
func scrubbed(r io.Reader, secrets []string) io.Reader {
	for _, secret := range secrets {
		// The transformer's buffer is 4096 bytes, so a longer secret is found piece by piece.
		for ; len(secret) > 2048; secret = secret[1024:] {
			r = transform.NewReader(r, scrubber{secret: []byte(secret[:1024])})
		}
		r = transform.NewReader(r, scrubber{secret: []byte(secret)})
	}
	return r
}

// A scrubber is a transform.Transformer that redacts one secret.
type scrubber struct {
	transform.NopResetter
	secret []byte
}

func (s scrubber) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for {
		clean := bytes.Index(src[read:], s.secret)
		found := clean >= 0
		if !found {
			clean = len(src) - read
			if !atEOF { // the end may be the start of a secret
				clean = max(0, clean-len(s.secret)+1)
			}
		}
		n := copy(dst[written:], src[read:read+clean])
		written, read = written+n, read+n
		switch {
		case n < clean || found && len(dst)-written < len(redacted):
			return written, read, transform.ErrShortDst
		case !found && read < len(src):
			return written, read, transform.ErrShortSrc
		case !found:
			return written, read, nil
		}
		written, read = written+copy(dst[written:], redacted), read+len(s.secret)
	}
}
