package curate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/fetch/hub"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/task/budget"
)

// What a workspace holds.
const (
	ReviewFile = "review.toml"
	spentFile  = "spent.json"
	traceFile  = "trace.jsonl"
	papersDir  = "papers"
	draftsDir  = "drafts"
	repliesDir = "replies"
	linksDir   = "links"
)

// A Workspace is the folder in which an edition is prepared. Whatever costs money or requests is kept there, and never done twice.
type Workspace struct {
	dir      string
	hub      *hub.Checker
	progress io.Writer
	checking sync.Mutex
	// Close lets another process use the folder.
	Close func()
}

// Open locks a workspace. With create set, the folder may be new or empty.
func Open(dir string, create bool, checker *hub.Checker, progress io.Writer) (*Workspace, error) {
	entries, _ := os.ReadDir(dir)
	_, err := os.Stat(filepath.Join(dir, ReviewFile))
	_, noDrafts := os.Stat(filepath.Join(dir, draftsDir))
	switch {
	case err != nil && !create:
		return nil, fmt.Errorf("%s has no %s; make it with reprise curate draft", dir, ReviewFile)
	case err != nil && noDrafts != nil && len(entries) > 0:
		return nil, fmt.Errorf("%s holds other files; name a new folder", dir)
	}
	if err := os.MkdirAll(filepath.Join(dir, draftsDir), 0o755); err != nil {
		return nil, err
	}
	unlock, err := record.LockFolder(dir)
	return &Workspace{dir: dir, hub: checker, progress: progress, Close: unlock}, err
}

func (w *Workspace) path(names ...string) string {
	return filepath.Join(append([]string{w.dir}, names...)...)
}

// loadOrCreate returns the value in a file, or else makes it and keeps it there.
func loadOrCreate[T any](file string, produce func() (T, error)) (value T, err error) {
	if found, err := load(file, &value); found || err != nil {
		return value, err
	}
	if value, err = produce(); err != nil {
		return value, err
	}
	return value, save(file, value)
}

func load(file string, value any) (found bool, err error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return false, fmt.Errorf("%s is damaged (%w); delete it to have it made again", file, err)
	}
	return true, nil
}

func save(file string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return record.WriteFile(file, data)
}

// check checks a link and caches the answer, so that its commit stays the one that was reviewed.
func (w *Workspace) check(ctx context.Context, address string, role hub.Role) (hub.Link, error) {
	// Two papers may share a link, and each must see the answer that is kept.
	w.checking.Lock()
	defer w.checking.Unlock()
	return loadOrCreate(w.path(linksDir, cache.Key(address, string(role))+".json"), func() (hub.Link, error) {
		return w.hub.Check(ctx, address, role)
	})
}

// A cachingModel saves each reply under its request's hash, so that an interrupted conversation is replayed at no cost.
type cachingModel struct {
	model.Model
	workspace *Workspace
	meter     *budget.Meter
	saving    *sync.Mutex
}

func (m *cachingModel) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	key, err := json.Marshal([]any{m.Info().ID, m.Info().Params, req})
	if err != nil {
		return model.Reply{}, err
	}
	return loadOrCreate(m.workspace.path(repliesDir, cache.Key(string(key))+".json"), func() (model.Reply, error) {
		reply, err := m.Model.Complete(ctx, req)
		if err == nil && reply.Declined != "" { // not kept, so that a later run asks again
			err = reply.DeclinedError(m.Info())
		}
		m.saving.Lock()
		defer m.saving.Unlock()
		return reply, errors.Join(err, save(m.workspace.path(spentFile), m.meter.Spent()))
	})
}
