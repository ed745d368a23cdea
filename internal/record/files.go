package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/reprise-eval/reprise/internal/disk"
	"github.com/reprise-eval/reprise/internal/record/evidence"
)

func encodeJSON(v any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(v)
	return data.Bytes(), err
}

// WriteJSON replaces a file atomically with a value as indented JSON.
func WriteJSON(name string, v any) error {
	data, err := encodeJSON(v)
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return WriteFile(name, data)
}

// WriteFile replaces a file atomically and syncs it, so that a crash leaves the old content or the new.
func WriteFile(name string, data []byte) error { return CopyFile(name, bytes.NewReader(data), 0o644) }

// CopyFile is WriteFile for a stream.
func CopyFile(name string, content io.Reader, mode fs.FileMode) error {
	return disk.WriteFile(name, content, disk.WriteOptions{Perm: mode})
}

// ReadJSON reads a regular file as JSON. It returns nil and no error if the file does not exist.
func ReadJSON[T any](name string) (*T, error) {
	f, err := evidence.OpenRegular(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	v := new(T)
	if err := json.NewDecoder(f).Decode(v); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	return v, nil
}
