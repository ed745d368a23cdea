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

// A cached opinion names its key, so that no other file can pass for it.
type cached struct {
	Key string `json:"key"`
	// Grading is the Config.Grading that it came from.
	Grading string `json:"grading,omitempty"`
	opinion
}

// key leaves out the leaf's weight and its neighbours in the batch, so that editing one leaf costs one verdict.
func (p *panel) key(v *voter, leaf rubric.Leaf) (key, file string) {
	key = digest(PromptVersion, p.OneLeaf, settingsOf(v), v.number, p.dossier.digest,
		p.procedure.context(leaf), leaf.ID, leaf.Category, leaf.Requirements)
	return key, filepath.Join(p.CacheDir, key[:2], key+".json")
}

// recall returns an earlier opinion if it still stands up to the evidence. A damaged file is a miss.
func (p *panel) recall(ctx context.Context, v *voter, leaf rubric.Leaf) (_ opinion, ok bool, err error) {
	if p.CacheDir == "" {
		return opinion{}, false, nil
	}
	key, file := p.key(v, leaf)
	var entry cached
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &entry) != nil || entry.Key != key ||
		p.Grading != "" && entry.Grading == p.Grading {
		return opinion{}, false, nil
	}
	o, objection, err := p.dossier.admit(ctx, leaf, entry.opinion)
	return o, err == nil && objection == "", err
}

// remember does not wait for the disk, as records do: the trace has the reply, and a torn entry is only a miss.
func (p *panel) remember(v *voter, leaf rubric.Leaf, o opinion) error {
	if p.CacheDir == "" {
		return nil
	}
	key, file := p.key(v, leaf)
	var entry bytes.Buffer
	if err := json.NewEncoder(&entry).Encode(cached{key, p.Grading, o}); err != nil {
		return err
	}
	return disk.WriteFile(file, &entry, disk.WriteOptions{NoSync: true})
}
