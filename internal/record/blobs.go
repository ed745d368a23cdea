package record

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/reprise-eval/reprise/internal/record/evidence"
)

// NamedBlobs returns, sorted, the hashes of the contents and listings that appear in these files.
func (t TrialFolder) NamedBlobs(files []File) []string { return sortedKeys(t.named(files)) }

// Blobs returns, sorted, the hashes of everything in the store that these files refer to: NamedBlobs, and the parts and
// contents of the listings among those. With an error, it returns as many as it could find.
func (t TrialFolder) Blobs(files []File) (_ []string, err error) {
	blobs := t.named(files)
	parts := map[string]bool{}
	for sum, isListing := range blobs {
		if isListing {
			found, partsErr := t.Job.Store.Parts(sum)
			for _, part := range found {
				parts[part] = true
			}
			err = cmp.Or(err, partsErr)
		}
	}
	for part := range parts { // checkpoints share most of theirs
		entries, partErr := t.Job.Store.Part(part)
		for _, e := range entries.Of(evidence.File) {
			blobs[e.SHA256] = false
		}
		blobs[part] = false
		err = cmp.Or(err, partErr)
	}
	return sortedKeys(blobs), err
}

// AllBlobs is Blobs of every file in the trial's folder, sealed or not.
func (t TrialFolder) AllBlobs() ([]string, error) {
	names, err := t.contents()
	if err != nil {
		return nil, err
	}
	files := make([]File, len(names))
	for i, name := range names {
		files[i].Path = name
	}
	return t.Blobs(files)
}

func sortedKeys(set map[string]bool) []string {
	keys := slices.AppendSeq([]string{}, maps.Keys(set))
	slices.Sort(keys)
	return keys
}

// named returns the hashes in the files' snapshots, under whatever key. The value is true for a listing.
func (t TrialFolder) named(files []File) map[string]bool {
	blobs := map[string]bool{}
	for _, file := range files {
		if path.Ext(file.Path) != ".json" || !filepath.IsLocal(file.Path) {
			continue
		}
		if f, err := evidence.OpenRegular(t.Path(file.Path)); err == nil {
			findBlobs(blobs, json.NewDecoder(f))
			_ = f.Close()
		}
	}
	return blobs
}

// findBlobs adds to blobs the hashes in a JSON stream, up to its first syntax error. Snapshot entries and checkpoints
// hold nothing nested, so only the fields since the last bracket are kept in memory.
func findBlobs(blobs map[string]bool, decoder *json.Decoder) {
	var fields []json.Token
	value := func(key string) (text string) {
		for i := 0; i+1 < len(fields); i += 2 {
			if fields[i] == key {
				text, _ = fields[i+1].(string)
			}
		}
		return text
	}
	for {
		token, err := decoder.Token()
		if err != nil {
			return
		}
		bracket, isBracket := token.(json.Delim)
		if !isBracket {
			if len(fields) < 64 {
				fields = append(fields, token)
			}
			continue
		}
		switch kind, sum := evidence.Type(value("type")), value("sha256"); {
		case bracket != '}':
		case (kind == evidence.File || kind == evidence.Folded) && value("path") != "" && evidence.IsHash(sum):
			blobs[sum] = blobs[sum] || kind == evidence.Folded
		case value("digest") != "" && evidence.IsHash(value("listing")):
			blobs[value("listing")] = true
		}
		fields = fields[:0]
	}
}
