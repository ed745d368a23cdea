package machine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// stat returns a line of /proc/PID/stat.
func stat(pid int, name, state string, parent, started int) string {
	return fmt.Sprintf("%d (%s) %s %d %s%d 0 0\n", pid, name, state, parent, strings.Repeat("0 ", 17), started)
}

func listeningOn(inode int) string {
	return fmt.Sprintf("0: 0100007F:1F90 00000000:0000 0A 0:0 00:0 0 0 0 %d 1\n", inode)
}

// openFiles returns what ls prints of a process's descriptors, from 0 up.
func openFiles(pid int, targets ...string) string {
	text := fmt.Sprintf("/proc/%d/fd:\ntotal 0\n", pid)
	for fd, target := range targets {
		text += fmt.Sprintf("lrwx------ 1 root root 64 Jan  1 00:00 %d -> %s\n", fd, target)
	}
	return text
}

func TestACensusSkipsZombiesAndWhatItCannotRead(t *testing.T) {
	c := parseCensus("taker 9\n" + stat(2, "a) S 7 (b", "S", 1, 50) + stat(3, "dead", "Z", 1, 51) +
		"4 (cut short) S 1\n)(\nnonsense\nfiles\n" + openFiles(3, "pipe:[1]"))
	if p := c.processes[2]; len(c.processes) != 1 || p == nil || p.name != "a) S 7 (b" || p.parent != 1 || p.started != "50" {
		t.Errorf("got %d processes, and %+v", len(c.processes), p)
	}
}

func TestOnlyWhatCommandsStartedCountsAsNew(t *testing.T) {
	old := stat(1, "init", "S", 0, 1) + stat(2, "service", "S", 1, 2)
	before := parseCensus("taker 4\n" + old + stat(3, "ended", "S", 1, 3))
	now := parseCensus("taker 21\n" + old +
		stat(3, "reused id", "S", 1, 30) +
		stat(10, "service's worker", "S", 2, 31) +
		stat(11, "orphan", "S", 1, 32) + stat(12, "its child", "S", 11, 33) +
		stat(20, "wrapper", "S", 1, 40) + stat(21, "taker", "S", 20, 41) + stat(22, "cat", "R", 21, 42))
	if got := now.since(before); !slices.Equal(got, []int{3, 11, 12}) {
		t.Errorf("got %v", got)
	}
}

func TestAServerIsSparedWithWhatItNeeds(t *testing.T) {
	before := parseCensus(stat(1, "init", "S", 0, 1) + "sockets\n" + listeningOn(100))
	processes := stat(1, "init", "S", 0, 1) +
		stat(10, "shell", "S", 1, 2) + stat(11, "server", "S", 10, 3) + stat(12, "worker", "S", 11, 4) + stat(13, "logger", "S", 10, 5) +
		stat(14, "sibling", "S", 10, 6) + stat(15, "old socket", "S", 1, 7) + stat(16, "other user", "S", 1, 8)
	files := "files\n" + openFiles(10, "/dev/null") + openFiles(11, "/dev/null", "pipe:[7]", "/dev/null", "socket:[200]") +
		openFiles(12, "/dev/null") + openFiles(13, "pipe:[7]") + openFiles(14, "pipe:[8]") + openFiles(15, "socket:[100]")
	sockets := "sockets\n" + listeningOn(100) + listeningOn(200)
	for text, want := range map[string][]int{
		processes + sockets + files: {10, 11, 12, 13},
		// A socket that no visible process holds may be that of the one whose files are hidden.
		processes + sockets + listeningOn(300) + files: {10, 11, 12, 13, 16},
	} {
		now := parseCensus(text)
		if got := now.servers(now.since(before), before); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
