package lease

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
)

// A Total is all that was ever spent under one name. It never falls, so of
// several reports the highest is right, and none is counted twice.
type Total struct {
	Name      string  `json:"name"`
	Tokens    int64   `json:"tokens"`
	USD       float64 `json:"usd"`
	H100Hours float64 `json:"h100_hours"`
}

// Report tells the other processes of a new total. Calls must not overlap.
func (h *Holder) Report(t Total) error {
	// NFS shows others a write once the file is closed.
	f, err := os.OpenFile(h.own(spentFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(t), f.Close())
}

// A Reader follows the reports of a job's processes.
type Reader struct {
	folder
	// read holds the offset of the next report in each process's file, or finished.
	read map[string]int64
}

// finished marks a process that has ended and whose reports have all been read.
const finished = -1

// NewReader returns a reader of the reports in dir.
func NewReader(dir string) *Reader { return &Reader{folder(dir), map[string]int64{}} }

// Read passes on each report that it has not passed on before.
func (r *Reader) Read(each func(Total)) {
	for _, id := range r.ids() {
		if r.read[id] == finished {
			continue
		}
		_, err := os.Lstat(r.path(processesFolder, id, aliveFile))
		if r.readNew(id, each) && errors.Is(err, fs.ErrNotExist) {
			r.read[id] = finished
		}
	}
}

// readNew passes on one process's new reports. A last line that is incomplete is left for the next call.
func (r *Reader) readNew(id string, each func(Total)) (toTheEnd bool) {
	f, err := os.Open(r.path(processesFolder, id, spentFile))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	lines := bufio.NewReader(io.NewSectionReader(f, r.read[id], 1<<62))
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return errors.Is(err, io.EOF)
		}
		r.read[id] += int64(len(line))
		var t Total
		if json.Unmarshal(line, &t) == nil {
			each(t)
		}
	}
}
