package users

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// usualIDs is how many ids, root's included, the accounts of an image are expected to have.
	usualIDs = 65536
	nobody   = 65534
)

// FirstSpareID begins the upper half of Linux's ids, in which no account lies because programs mistake them for negative.
const FirstSpareID = 1 << 31

// A Range makes Count ids of a user namespace, from Inside on, stand for the host's from Outside on.
type Range struct{ Inside, Outside, Count int64 }

// A Map says who a user namespace's users and groups are on the host.
type Map struct{ UIDs, GIDs []Range }

// Spare returns a map that only the host's real root can give, to ids that own nothing on the host.
// It has all groups, so that folders which inherited one stay writable.
func Spare(severalUsers bool) Map {
	all := []Range{{Outside: FirstSpareID, Count: math.MaxInt32}}
	if severalUsers {
		return Map{UIDs: all, GIDs: all}
	}
	return Map{UIDs: []Range{{Outside: FirstSpareID, Count: 1}}, GIDs: all}
}

// Own returns the map in which root is the caller. The other ids are the caller's subordinate ones or, for root, themselves.
// The error says how to get them.
var Own = sync.OnceValues(func() (Map, error) {
	if os.Geteuid() == 0 {
		return rootsMap()
	}
	name := strconv.Itoa(os.Geteuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	uidTable, _ := os.ReadFile("/etc/subuid")
	gidTable, _ := os.ReadFile("/etc/subgid")
	return subordinateMap(string(uidTable), string(gidTable), name)
})

// subordinateMap builds the map of the ordinary user name from the texts of /etc/subuid and /etc/subgid.
func subordinateMap(uidTable, gidTable, name string) (Map, error) {
	uids, hasUIDs := subordinateRange(uidTable, name)
	gids, hasGIDs := subordinateRange(gidTable, name)
	var fixes []string
	if !hasUIDs || !hasGIDs {
		first := firstFreeID(uidTable + "\n" + gidTable)
		fixes = append(fixes, fmt.Sprintf("%s has no range of %d ids in /etc/subuid and /etc/subgid "+
			"(add one with `sudo usermod --add-subuids %[3]d-%[4]d --add-subgids %[3]d-%[4]d %[1]s`)",
			name, usualIDs, first, first+usualIDs-1))
	}
	for _, program := range []string{"newuidmap", "newgidmap"} {
		if _, err := exec.LookPath(program); err != nil {
			fixes = append(fixes, program+" is not installed (it is in the package uidmap or shadow-utils)")
			break
		}
	}
	if len(fixes) > 0 {
		return Map{}, errors.New(strings.Join(fixes, ", and "))
	}
	return Map{
		UIDs: []Range{{Outside: int64(os.Geteuid()), Count: 1}, uids},
		GIDs: []Range{{Outside: int64(os.Getegid()), Count: 1}, gids},
	}, nil
}

// A grant is a line of /etc/subuid or /etc/subgid.
type grant struct {
	owner        string
	first, count int64
}

func parseGrants(table string) (grants []grant) {
	for line := range strings.Lines(table) {
		owner, numbers, _ := strings.Cut(line, ":")
		g := grant{owner: owner}
		if _, err := fmt.Sscanf(numbers, "%d:%d", &g.first, &g.count); err == nil {
			grants = append(grants, g)
		}
	}
	return grants
}

// subordinateRange returns the caller's first range that is large enough, as the ids from 1 on.
func subordinateRange(table, name string) (Range, bool) {
	for _, g := range parseGrants(table) {
		if (g.owner == name || g.owner == strconv.Itoa(os.Geteuid())) && g.count >= usualIDs-1 {
			return Range{Inside: 1, Outside: g.first, Count: g.count}, true
		}
	}
	return Range{}, false
}

// firstFreeID returns where a new range can begin without sharing ids with another user's.
func firstFreeID(table string) int64 {
	first := int64(100_000) // as useradd begins
	for _, g := range parseGrants(table) {
		first = max(first, g.first+g.count)
	}
	return first
}

// rootsMap maps every id of this process's own user namespace to itself.
func rootsMap() (m Map, err error) {
	for file, ranges := range map[string]*[]Range{"uid_map": &m.UIDs, "gid_map": &m.GIDs} {
		text, err := os.ReadFile("/proc/self/" + file)
		if err != nil {
			return Map{}, err
		}
		for line := range strings.Lines(string(text)) {
			var r Range
			if _, err := fmt.Sscan(line, &r.Inside, &r.Outside, &r.Count); err != nil {
				return Map{}, fmt.Errorf("read /proc/self/%s: %w", file, err)
			}
			r.Outside = r.Inside
			*ranges = append(*ranges, r)
		}
		if !covers(*ranges, 1) || !covers(*ranges, nobody) {
			return Map{}, fmt.Errorf("reprise runs in a user namespace of fewer than %d ids (run it outside, or map more)", usualIDs)
		}
	}
	return m, nil
}

func covers(ranges []Range, id int) bool {
	return slices.ContainsFunc(ranges, func(r Range) bool { return r.Inside <= int64(id) && int64(id) < r.Inside+r.Count })
}

// KeepCapabilities lets a process that starts in a new user namespace, before it has a map, keep its capabilities there.
func KeepCapabilities(attr *syscall.SysProcAttr) {
	for capability := range uintptr(unix.CAP_AUDIT_READ) {
		attr.AmbientCaps = append(attr.AmbientCaps, capability)
	}
}

// Give makes m the map of the new user namespace of process pid.
func (m Map) Give(pid int) error {
	if err := giveRanges(pid, "uid", m.UIDs); err != nil {
		return err
	}
	return giveRanges(pid, "gid", m.GIDs)
}

// giveRanges writes one half of a map. kind is "uid" or "gid".
func giveRanges(pid int, kind string, ranges []Range) error {
	var lines string
	for _, r := range ranges {
		lines += fmt.Sprintln(r.Inside, r.Outside, r.Count)
	}
	if os.Geteuid() == 0 {
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s_map", pid, kind), []byte(lines), 0)
	}
	program := "new" + kind + "map"
	said, err := exec.Command(program, append([]string{strconv.Itoa(pid)}, strings.Fields(lines)...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s failed (it must be set-user-ID root, and be run without no_new_privs, under your primary group): %w: %s",
			program, err, bytes.TrimSpace(said))
	}
	return nil
}
