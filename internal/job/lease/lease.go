package lease

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"time"
)

// A lease is a symbolic link to its holder's id, because making one is atomic on every network file
// system and needs no free block. A dead holder's link is never replaced, which two could do at once:
// its successor adds a link named after it, and whoever ends that chain holds the lease.

// Take takes the lease on a name, unless a living process holds it.
func (h *Holder) Take(name string) (taken bool, err error) {
	if err := errors.Join(h.Check(), os.MkdirAll(h.path(leasesFolder), 0o755)); err != nil {
		return false, err
	}
	for {
		links, holder, err := h.chain(name)
		if err != nil {
			return false, err
		}
		if holder == h.id {
			h.Tell(name, "", "")
			return true, nil
		}
		next := h.path(leasesFolder, name)
		if len(links) > 0 {
			if _, alive := h.lives(holder); alive {
				return false, nil
			}
			next += "@" + holder
		}
		if err := os.Symlink(h.id, next); errors.Is(err, fs.ErrExist) {
			time.Sleep(time.Millisecond) // NFS may take a moment to show the winner
		} else if err != nil {
			return false, err
		} else if _, holder, err := h.chain(name); err == nil && holder != h.id {
			_ = os.Remove(next) // the chain that it continues was released meanwhile
		}
	}
}

func (f folder) chain(name string) (links []string, holder string, err error) {
	seen := map[string]bool{}
	for link := f.path(leasesFolder, name); ; link = f.path(leasesFolder, name+"@"+holder) {
		id, err := os.Readlink(link)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return links, holder, nil
		case err != nil || seen[id]:
			return nil, "", errors.Join(errors.New(link+" is not a lease; remove it while nothing runs"), err)
		}
		links, holder, seen[id] = append(links, link), id, true
	}
}

// Release gives up a lease.
func (h *Holder) Release(name string) {
	h.mu.Lock()
	delete(h.doing, name)
	h.told = false
	h.mu.Unlock()
	links, holder, err := h.chain(name)
	if err != nil || holder != h.id || h.Check() != nil {
		return
	}
	for _, link := range links { // the first is the one that frees it
		_ = os.Remove(link)
	}
}

// Names lists the leases that are taken, by the living or the dead.
func (h *Holder) Names() map[string]bool { return h.names() }

func (f folder) names() map[string]bool {
	names := map[string]bool{}
	links, _ := os.ReadDir(f.path(leasesFolder))
	for _, link := range links {
		if !strings.Contains(link.Name(), "@") {
			names[link.Name()] = true
		}
	}
	return names
}

// An Activity is what is being done under a lease.
type Activity struct {
	Since  time.Time `json:"since"`
	Stage  string    `json:"stage"`
	Detail string    `json:"detail"`
}

// Tell says what is being done under a lease. Others can read it within seconds.
func (h *Holder) Tell(name, stage, detail string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a, ok := h.doing[name]
	if !ok {
		a.Since = time.Now().UTC()
	}
	a.Stage, a.Detail = stage, detail
	h.doing[name], h.told = a, false
}

func (h *Holder) publishActivities() {
	h.mu.Lock()
	doing, told := maps.Clone(h.doing), h.told
	h.told = true
	h.mu.Unlock()
	if !told {
		data, _ := json.Marshal(doing)
		_ = h.publish(doingFile, data)
	}
}

// A Held lease is one that a living process has.
type Held struct {
	Process
	Activity Activity
}

// Holdings returns the leases that these processes hold, by name.
func Holdings(dir string, processes []Process) map[string]Held {
	f, held := folder(dir), map[string]Held{}
	byID, doing := map[string]Process{}, map[string]map[string]Activity{}
	for _, p := range processes {
		var activities map[string]Activity
		data, _ := os.ReadFile(f.path(processesFolder, p.ID, doingFile))
		_ = json.Unmarshal(data, &activities) // it has told nothing yet
		byID[p.ID], doing[p.ID] = p, activities
	}
	for name := range f.names() {
		if _, id, err := f.chain(name); err == nil && byID[id].ID != "" {
			held[name] = Held{byID[id], doing[id][name]}
		}
	}
	return held
}
