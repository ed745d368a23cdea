// Package vary makes other data of the same form. It changes a file's values one by one, and leaves its layout,
// types, headers, labels and ids valid. The same file, recipe and seed always give the same result.
package vary

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// MaxFileBytes is the largest file that is changed, after unpacking.
const MaxFileBytes = 16 << 20

// A Recipe says what to change, and how far.
type Recipe struct {
	// Size is about the share by which a value moves.
	Size float64
	// Wide measures that share against each value itself. Otherwise it is against the spread of its column, where that is smaller.
	Wide bool
	// Share is the chance that a parameter or a column is changed at all. Zero means every one.
	Share float64
	// Resample draws a table's rows again, where their order and their keys allow it.
	Resample bool
	// Mirror swaps high and low measurements in each column of a table but the last, so that a model learns something else from them.
	Mirror bool
	// Integers also changes whole-number parameters and counts, which may instead say how the data are laid out, and widens stencils.
	Integers bool
	// Everything also stretches grids, and changes seeds and a solver's settings. With Resample it makes grids uneven, and cuts
	// tables short. The result may not be valid.
	Everything bool
	// Keep names the keys and columns that are left as they are, unless Everything is set.
	Keep []string
	// Jitter moves each changed value by a further billionth, which shows whether a computation is chaotic.
	Jitter bool
}

var (
	codeOrProse = plaintext.Pattern(
		`(?i)\.(py|ipynb|sh|bash|awk|pl|r|jl|m|c|cc|cpp|cu|h|js|ts|go|rs|java|rb|f|f90|md|rst|tex|bib|html|cff)$` +
			`|(^|/)(makefile$|readme|license|changelog)|(licen[cs]e|notices)\.txt$` +
			`|(^|/)(cmakelists\.txt|requirements[^/]*\.txt|pyproject\.toml|environment\.ya?ml)$`)
	settingsFile = plaintext.Pattern(`(?i)\.(jsonl?|ndjson|geojson|toml|ya?ml|ini|cfg|conf)$`)
	markup       = plaintext.Pattern(`^\s*(<[?!\w]|\(.*:\d)`)
	assignment   = plaintext.Pattern(`(?m)^[ \t]*[A-Za-z_][\w.]*[ \t]*[:=]`)
)

// IsData reports whether a file's name leaves it possible that it holds data.
func IsData(name string) bool { return !codeOrProse().MatchString(name) }

// File returns a file with its values changed, or nil if it has none that the recipe changes.
func File(name string, data []byte, r Recipe, seed string) []byte {
	if len(data) > MaxFileBytes || !IsData(name) {
		return nil
	}
	c := &changer{Recipe: r, Rand: rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%s\x00%s", seed, name))))}
	c.favoursHigh = c.signed() > 0
	if changed := c.file(name, data); !bytes.Equal(changed, data) {
		return changed
	}
	return nil
}

// A changer applies a recipe to one file.
type changer struct {
	Recipe
	*rand.Rand
	// grids counts the evenly spaced columns that have been stretched.
	grids int
	// favoursHigh is the leaning of all draws of letters or words, which would cancel if each line had its own.
	favoursHigh bool
	// neighbours says which byte follows which in the file.
	neighbours [256][256]bool
}

// file returns data as it is if it cannot be changed.
func (c *changer) file(name string, data []byte) []byte {
	switch strings.ToLower(path.Ext(name)) {
	case ".npy":
		return c.array(data)
	case ".npz":
		return c.arrays(data)
	case ".gz":
		return c.packed(name, data)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return data
	}
	text := strings.TrimPrefix(string(data), "\uFEFF")
	byteOrderMark := string(data[:len(data)-len(text)])
	return []byte(byteOrderMark + c.text(name, text))
}

func (c *changer) text(name, text string) string {
	c.noteNeighbours(text)
	start := text[:min(len(text), 4096)]
	if settingsFile().MatchString(name) || 2*len(assignment().FindAllString(start, -1)) > strings.Count(start, "\n") {
		if c.Resample {
			text = c.resampleRecords(text)
		}
		return c.settings(text)
	}
	if markup().MatchString(start) {
		return c.looseNumbers(text)
	}
	if isProse(name, start) {
		return c.prose(text)
	}
	return c.table(text)
}

func (c *changer) packed(name string, data []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return data
	}
	inner := strings.TrimSuffix(name, path.Ext(name))
	content, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil || len(content) > MaxFileBytes || strings.EqualFold(path.Ext(inner), ".gz") {
		return data
	}
	changed := c.file(inner, content)
	if bytes.Equal(changed, content) {
		return data
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(changed) // A buffer takes everything.
	_ = w.Close()
	return packed.Bytes()
}

// keeps reports whether a key's or a column's values must stay as they are.
func (c *changer) keeps(name string) bool { return !c.Everything && slices.Contains(c.Keep, name) }

// chosen reports whether the next parameter or column is among those to change.
func (c *changer) chosen() bool { return c.Share == 0 || c.Float64() < c.Share }

// signed returns a number of either sign whose size is from 0.4 to 1, so that no change is next to nothing.
func (c *changer) signed() float64 {
	x := 0.4 + 0.6*c.Float64()
	if c.IntN(2) == 0 {
		return -x
	}
	return x
}
