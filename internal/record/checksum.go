package record

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// A Problem is one way in which a record is not as it was written.
type Problem struct {
	// Path is relative to the job folder.
	Path   string `json:"path"`
	Kind   string `json:"kind"`
	Detail string `json:"detail,omitempty"`
}

// The kinds of problem that hashes show.
const (
	Changed = "changed"
	Missing = "missing"
	Added   = "added"
)

// Unreadable turns an error in reading or checking a file into a Problem.
func Unreadable(path string, err error) Problem {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Problem{Path: path, Kind: Missing}
	case errors.Is(err, ErrChecksum):
		err = ErrChecksum
	}
	return Problem{Path: path, Kind: Changed, Detail: err.Error()}
}

// ErrChecksum means that a file does not match the checksum at its end.
var ErrChecksum = errors.New("it does not match its checksum")

// trailer is the end of job.json and of a manifest, which no manifest can cover. It holds the SHA-256 of all the bytes before it.
const trailer = " \"checksum\": \"%x\"\n}\n"

func encodeChecksummed(object any) ([]byte, error) {
	data, err := encodeJSON(object)
	if err != nil {
		return nil, err
	}
	data = append(bytes.TrimSuffix(data, []byte("\n}\n")), ",\n"...)
	return fmt.Appendf(data, trailer, sha256.Sum256(data)), nil
}

func writeChecksummed(name string, object any) error {
	data, err := encodeChecksummed(object)
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return WriteFile(name, data)
}

// Checksum checks job.json or a manifest against the checksum at its end.
func Checksum(name string) error {
	f, err := evidence.OpenRegular(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	h := sha256.New()
	length := int64(len(fmt.Sprintf(trailer, h.Sum(nil))))
	if _, err := io.CopyN(h, f, max(info.Size()-length, 0)); err != nil {
		return err
	}
	rest, err := io.ReadAll(io.LimitReader(f, length+1))
	if err == nil && string(rest) != fmt.Sprintf(trailer, h.Sum(nil)) {
		return fmt.Errorf("%s: %w", name, ErrChecksum)
	}
	return err
}
