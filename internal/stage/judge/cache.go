package judge

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/reprise-eval/reprise/internal/disk"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// A cacheEntry is one file of the verdict cache. It holds its own key, so that a misplaced file is not mistaken for it.
type cacheEntry struct {
	Key string `json:"key"`
	// Grading is the Config.Grading that it came from.
	Grading string `json:"grading,omitempty"`
	opinion
}

// key returns the cache key of a voter's opinion on a leaf, and the file that holds it. The key leaves out the leaf's
// weight and the other leaves of its batch, so that editing one leaf invalidates only that leaf's verdict.
func (p *voterPool) key(v *voter, leaf rubric.Leaf) (key, file string) {
	key = digest(PromptVersion, p.OneLeaf, settingsOf(v), v.number, p.caseData.digest,
		p.procedure.context(leaf), leaf.ID, leaf.Category, leaf.Requirements)
	return key, filepath.Join(p.CacheDir, key[:2], key+".json")
}

// loadCached returns a cached opinion, if there is one and its citations are still valid. A damaged file is a cache miss.
func (p *voterPool) loadCached(ctx context.Context, v *voter, leaf rubric.Leaf) (_ opinion, ok bool, err error) {
	if p.CacheDir == "" {
		return opinion{}, false, nil
	}
	key, file := p.key(v, leaf)
	data, err := os.ReadFile(file)
	if err != nil {
		return opinion{}, false, nil
	}
	var entry cacheEntry
	if err := json.Unmarshal(data, &entry); err != nil || entry.Key != key {
		return opinion{}, false, nil
	}
	if p.Grading != "" && entry.Grading == p.Grading { // See Config.Grading.
		return opinion{}, false, nil
	}
	o, rejection, err := p.caseData.validate(ctx, leaf, entry.opinion)
	return o, err == nil && rejection == "", err
}

// storeCached adds an opinion to the cache. It does not sync: the trace has the reply, and a damaged entry is only a miss.
func (p *voterPool) storeCached(v *voter, leaf rubric.Leaf, o opinion) error {
	if p.CacheDir == "" {
		return nil
	}
	key, file := p.key(v, leaf)
	var entry bytes.Buffer
	if err := json.NewEncoder(&entry).Encode(cacheEntry{key, p.Grading, o}); err != nil {
		return err
	}
	return disk.WriteFile(file, &entry, disk.WriteOptions{NoSync: true})
}
