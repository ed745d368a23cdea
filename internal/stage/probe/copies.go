package probe

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
)

// stdout stands for what a replay printed, among its outputs. No relative path looks like it.
const stdout = "/dev/stdout"

// outputsOf lists the files that a run's claims can read.
func outputsOf(run result.Run) evidence.Snapshot {
	outputs := run.Evidence.Of(evidence.File)
	if printed, ok := run.Logs.Find(result.StdoutFile); ok {
		printed.Path = stdout
		outputs = outputs.With(evidence.Snapshot{printed})
	}
	return outputs
}

// withOutputs returns a copy of a run with only the outputs for which keep is true.
func withOutputs(run result.Run, keep func(output string) bool) result.Run {
	run.Evidence = run.Evidence.Filter(func(e evidence.Entry) bool { return e.Type != evidence.File || keep(e.Path) })
	run.Logs = run.Logs.Filter(func(evidence.Entry) bool { return keep(stdout) })
	return run
}

// The prefixes of a content's fingerprint. It hashes either the bytes, or the numbers in order without the text between them.
const (
	bytesPrefix   = "sha256:"
	numbersPrefix = "numbers:"
)

func numbersFingerprint(numbers []literal) string {
	h := sha256.New()
	for _, l := range numbers {
		_, _ = fmt.Fprintln(h, l.value)
	}
	return fmt.Sprintf("%s%x", numbersPrefix, h.Sum(nil))
}

// hasFingerprint reports whether one of a run's outputs has the wanted fingerprint.
func hasFingerprint(store *evidence.Store, run result.Run, output, want string) (bool, error) {
	e, ok := outputsOf(run).Find(output)
	if !ok || !strings.HasPrefix(want, numbersPrefix) {
		return ok && want == bytesPrefix+e.SHA256, nil
	}
	text, err := readText(store, e)
	return text != nil && numbersFingerprint(slices.Collect(literals(text))) == want, err
}

// readSmall returns a file's content, or nil if it is too large to search.
func readSmall(store *evidence.Store, e evidence.Entry) ([]byte, error) {
	e.Path = "file"
	if e.Size > MaxTextBytes {
		return nil, nil
	}
	return evidence.Tree{Store: store, Snapshot: evidence.Snapshot{e}}.ReadFile(e.Path, MaxTextBytes)
}

// readText is readSmall, but also returns nil for a binary file.
func readText(store *evidence.Store, e evidence.Entry) ([]byte, error) {
	data, err := readSmall(store, e)
	if !isText(data) {
		return nil, err
	}
	return data, err
}

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// unpack returns the text in a file of gzip or base64, and how to pack another. Any other file comes back as it is.
func unpack(data []byte) (content []byte, pack func([]byte) []byte) {
	if r, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		content, err = io.ReadAll(io.LimitReader(r, MaxTextBytes+1))
		if err == nil && len(content) <= MaxTextBytes {
			return content, func(text []byte) []byte {
				var packed bytes.Buffer
				w := gzip.NewWriter(&packed)
				_, _ = w.Write(text) // a buffer takes everything
				_ = w.Close()
				return packed.Bytes()
			}
		}
	}
	// A column of integers is valid base64 too, so the result must be printable text.
	content, err := base64.StdEncoding.AppendDecode(nil, data)
	if err == nil && len(content) >= 8 && !bytes.ContainsFunc(content, func(r rune) bool { return r > '~' || r < '\t' }) {
		return content, func(text []byte) []byte { return base64.StdEncoding.AppendEncode(nil, text) }
	}
	return data, nil
}
