package pid1

import (
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// accountFileBytes is how much of /etc/passwd or /etc/group is read.
const accountFileBytes = 16 << 20

// An account is who a command runs as.
type account struct {
	uid, gid uint32
	// groups begins with gid.
	groups []uint32
	home   string
}

// The fields of /etc/passwd and /etc/group.
const (
	nameField, idField      = 0, 2
	groupField, homeField   = 3, 5
	membersField            = 3
	userFields, groupFields = 6, 4
)

// findAccount resolves a user, which is a name or a number with an optional :group, as a container engine does.
func findAccount(user, passwd, group string) (*account, error) {
	name, groupName, _ := strings.Cut(user, ":")
	if name == "" || name == "root" { // also in an image without /etc/passwd
		name = "0"
	}
	a := &account{home: "/"}
	var found bool
	var entry []string
	if a.uid, entry, found = findID(name, passwd, userFields); !found {
		return nil, &startError{126, name, errors.New("there is no such user")}
	}
	if entry != nil {
		a.gid, _ = parseID(entry[groupField])
		a.home = cmp.Or(entry[homeField], a.home)
	}
	if groupName != "" {
		if a.gid, _, found = findID(groupName, group, groupFields); !found {
			return nil, &startError{126, groupName, errors.New("there is no such group")}
		}
	}
	a.groups = []uint32{a.gid}
	if groupName != "" || entry == nil {
		return a, nil
	}
	for _, g := range parseTable(group, groupFields) {
		id, _ := parseID(g[idField])
		if slices.Contains(strings.Split(g[membersField], ","), entry[nameField]) && !slices.Contains(a.groups, id) {
			a.groups = append(a.groups, id)
		}
	}
	return a, nil
}

// findID looks a name or a number up in a table. A number needs no entry.
func findID(name, table string, fields int) (id uint32, entry []string, found bool) {
	number, isNumber := parseID(name)
	for _, entry := range parseTable(table, fields) {
		id, _ := parseID(entry[idField])
		if isNumber && id == number || !isNumber && entry[nameField] == name {
			return id, entry, true
		}
	}
	return number, nil, isNumber
}

// parseTable returns the lines that have enough fields, and an id.
func parseTable(table string, fields int) (entries [][]string) {
	for line := range strings.SplitSeq(table, "\n") {
		entry := strings.Split(line, ":")
		if len(entry) < fields {
			continue
		}
		if _, ok := parseID(entry[idField]); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

// parseID refuses the highest number, which tells the kernel to leave an id as it is.
func parseID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == math.MaxUint32 {
		return 0, false
	}
	return uint32(id), true
}

// readTable returns the text of a file that commands may have replaced by anything. It is empty unless that is a regular file.
func readTable(name string) string {
	fd, err := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return ""
	}
	defer CloseAll(fd)
	stat, err := statOf(fd)
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return ""
	}
	f, err := os.OpenFile(fdPath(fd), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	text, _ := io.ReadAll(io.LimitReader(f, int64(min(stat.Size, accountFileBytes))))
	return string(text)
}

// runAs adds to a launch the calls that make it the command's user. It gives that user the streams, and a HOME if there is none.
func (l *launch) runAs(stdio [3]int) error {
	a, err := findAccount(l.command.User, readTable("/etc/passwd"), readTable("/etc/group"))
	if err != nil {
		return err
	}
	for _, fd := range stdio {
		if err := unix.Fchown(fd, int(a.uid), int(a.gid)); err != nil {
			return &startError{126, l.command.User, errors.New("the sandbox does not have that many ids")}
		}
	}
	if !slices.ContainsFunc(l.command.Env, func(variable string) bool { return strings.HasPrefix(variable, "HOME=") }) {
		l.command.Env = append(l.command.Env, "HOME="+a.home)
	}
	l.add(unix.SYS_SETGROUPS, uintptr(len(a.groups)), pin(l, &a.groups[0]))
	l.add(unix.SYS_SETRESGID, uintptr(a.gid), uintptr(a.gid), uintptr(a.gid))
	l.add(unix.SYS_SETRESUID, uintptr(a.uid), uintptr(a.uid), uintptr(a.uid))
	if a.uid != 0 {
		l.capabilities = 0
	}
	return nil
}
