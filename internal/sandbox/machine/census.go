package machine

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// A Census is the processes and listening sockets of a sandbox at one moment, as its own /proc shows them.
type Census struct {
	processes map[int]*process
	// listening holds the sockets that accept connections, as "socket:[inode]".
	listening map[string]bool
	// taker is the process that took the census.
	taker int
}

type process struct {
	parent int
	name   string
	// started is the start time, which tells a process from an earlier one with the same id.
	started string
	// files has what each descriptor leads to, and is nil if they could not be seen.
	files map[string]string
}

const censusScript = `echo "taker $$"; cat /proc/[0-9]*/stat; echo sockets; cat /proc/net/tcp /proc/net/tcp6 /proc/net/unix; ` +
	`echo files; ls -l /proc/[0-9]*/fd /dev/null; true`

// Census lists the sandbox's processes. It runs as the machine's current user, since not even root may see other users' open files.
func (m *Machine) Census(ctx context.Context) (Census, error) {
	out := plaintext.NewExcerpt(16 << 20)
	cmd := Script(censusScript)
	cmd.User = ""
	cmd.Stdout = out
	cmd.Timeout = time.Minute
	cmd.Env = []string{"LC_ALL=C"}
	err := m.RunInternal(ctx, cmd)
	return parseCensus(out.String()), err
}

// parseCensus reads the output of censusScript, and skips any line that it does not understand.
func parseCensus(text string) Census {
	c := Census{processes: map[int]*process{}, listening: map[string]bool{}}
	var section string
	var owner *process
	for line := range strings.Lines(text) {
		f := strings.Fields(line)
		switch {
		case len(f) == 0:
		case len(f) == 1 && (f[0] == "sockets" || f[0] == "files"):
			section = f[0]
		case section == "" && f[0] == "taker" && len(f) == 2:
			c.taker, _ = strconv.Atoi(f[1])
		case section == "":
			if pid, p := parseStat(line); p != nil {
				c.processes[pid] = p
			}
		case section == "sockets" && len(f) > 9 && f[3] == "0A": // TCP's LISTEN
			c.listening["socket:["+f[9]+"]"] = true
		case section == "sockets" && len(f) > 6 && f[3] == "00010000": // a Unix socket that accepts
			c.listening["socket:["+f[6]+"]"] = true
		case section == "files" && strings.HasSuffix(f[0], "/fd:"):
			pid, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(f[0], "/proc/"), "/fd:"))
			owner = c.processes[pid]
		case section == "files" && owner != nil && len(f) > 2 && f[len(f)-2] == "->":
			if owner.files == nil {
				owner.files = map[string]string{}
			}
			owner.files[f[len(f)-3]] = f[len(f)-1]
		}
	}
	return c
}

// parseStat reads a line of /proc/PID/stat. The process is nil if it is a zombie, or the line is malformed.
func parseStat(line string) (pid int, p *process) {
	// The name is in brackets, and may itself hold brackets and spaces.
	open := strings.IndexByte(line, '(')
	end := strings.LastIndexByte(line, ')')
	const state, parent, startTime = 0, 1, 19 // among the fields after the name
	fields := strings.Fields(line[end+1:])
	pid, err := strconv.Atoi(strings.Fields(line)[0])
	if err != nil || open <= 0 || end <= open || len(fields) <= startTime || fields[state] == "Z" {
		return 0, nil
	}
	p = &process{name: line[open+1 : end], started: fields[startTime]}
	p.parent, _ = strconv.Atoi(fields[parent])
	return pid, p
}

// lineage returns a process and its ancestors.
func (c Census) lineage(pid int) (line []int) {
	for c.processes[pid] != nil && !slices.Contains(line, pid) {
		line = append(line, pid)
		pid = c.processes[pid].parent
	}
	return line
}

// since returns the processes that commands have started since an earlier census.
// It leaves out the new children of a service that was already running then.
func (c Census) since(before Census) (started []int) {
	// Orphans go to the first process, or to whatever started the census's own command.
	adopters := append(c.lineage(c.taker), 1)
	old := func(pid int) bool {
		return before.processes[pid] != nil && before.processes[pid].started == c.processes[pid].started
	}
	for _, pid := range slices.Sorted(maps.Keys(c.processes)) {
		// An old process that adopts no orphans is a service. A new one above the taker belongs to the census itself.
		other := func(p int) bool { return old(p) != slices.Contains(adopters, p) }
		if !slices.Contains(adopters, pid) && !slices.ContainsFunc(c.lineage(pid), other) {
			started = append(started, pid)
		}
	}
	return started
}

// servers picks out the processes that have begun to listen on a socket, with
// their descendants, whatever reads their output, and the ancestors of all those.
func (c Census) servers(started []int, before Census) []int {
	fresh := func(socket string) bool { return c.listening[socket] && !before.listening[socket] }
	unclaimed := maps.Clone(c.listening)
	for _, p := range c.processes {
		for _, file := range p.files {
			delete(unclaimed, file)
		}
	}
	// A server that switched to another user cannot be matched with its socket.
	hidden := slices.ContainsFunc(slices.Collect(maps.Keys(unclaimed)), fresh)
	listens := func(pid int) bool {
		files := c.processes[pid].files
		return slices.Contains(started, pid) && (slices.ContainsFunc(slices.Collect(maps.Values(files)), fresh) || hidden && files == nil)
	}
	needed := slices.DeleteFunc(slices.Clone(started), func(pid int) bool { return !slices.ContainsFunc(c.lineage(pid), listens) })
	kept := map[int]bool{}
	for i := 0; i < len(needed); i++ {
		writer := c.processes[needed[i]].files
		for _, pid := range started {
			in := c.processes[pid].files["0"]
			if strings.HasPrefix(in, "pipe:") && (in == writer["1"] || in == writer["2"]) && !slices.Contains(needed, pid) {
				needed = append(needed, pid)
			}
		}
		for _, pid := range c.lineage(needed[i]) {
			kept[pid] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(started), func(pid int) bool { return !kept[pid] })
}
