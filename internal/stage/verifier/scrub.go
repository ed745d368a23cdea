package verifier

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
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
		r = plaintext.Replace(r, secret, redacted)
	}
	return r
}
