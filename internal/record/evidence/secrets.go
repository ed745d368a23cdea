package evidence

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A Secret is the value of a variable that sandboxes have and records must not.
type Secret struct{ Name, Value string }

// mask stands for the secret in the store.
func (s Secret) mask() string { return "[redacted:" + s.Name + "]" }

// Masking returns the same store, but for this: what is put in has the secrets masked, and what is restored to a folder has
// them back. So a submission that holds a token still runs, and its record does not hold the token.
func (s *Store) Masking(secrets []Secret) *Store {
	masking := *s
	// The longest comes first, since it may contain another.
	masking.secrets = slices.SortedFunc(slices.Values(secrets), func(a, b Secret) int { return cmp.Compare(len(b.Value), len(a.Value)) })
	return &masking
}

// Mask returns a text as the store would keep it.
func (s *Store) Mask(text string) string {
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret.Value, secret.mask())
	}
	return text
}

func (s *Store) unmask(text string) string {
	for _, secret := range slices.Backward(s.secrets) {
		text = strings.ReplaceAll(text, secret.mask(), secret.Value)
	}
	return text
}

func (s *Store) masked(r io.Reader) io.Reader {
	for _, secret := range s.secrets {
		r = plaintext.Replace(r, secret.Value, secret.mask())
	}
	return r
}

func (s *Store) unmasked(r io.Reader) io.Reader {
	for _, secret := range slices.Backward(s.secrets) {
		r = plaintext.Replace(r, secret.mask(), secret.Value)
	}
	return r
}
