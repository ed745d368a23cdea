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

// An Account is who a command runs as.
type Account struct {
	UID, GID uint32
	// Groups begins with GID.
	Groups []uint32
	Home   string
}

// The fields of /etc/passwd and /etc/group.
const (
	nameField    = 0
	idField      = 2
	groupField   = 3
	membersField = 3
	homeField    = 5
)

// How many fields a line of each needs.
const (
	userFields  = 6
	groupFields = 4
)

// FindAccount resolves a user, which is a name or a number with an optional :group, as a container engine does.
// root is the folder that holds the sandbox's /etc.
func FindAccount(root int, user string) (*Account, error) {
	return findAccount(user, readTable(root, "etc/passwd"), readTable(root, "etc/group"))
}

// findAccount is FindAccount in the texts of the two files.
func findAccount(user, passwd, group string) (*Account, error) {
	name, groupName, _ := strings.Cut(user, ":")
	if name == "" || name == "root" { // also in an image without /etc/passwd
		name = "0"
	}
	uid, entry, found := findID(name, passwd, userFields)
	if !found {
		return nil, &startError{126, name, errors.New("there is no such user")}
	}
	a := &Account{UID: uid, Home: "/"}
	if entry != nil {
		a.GID, _ = parseID(entry[groupField])
		a.Home = cmp.Or(entry[homeField], a.Home)
	}
	if groupName != "" {
		a.GID, _, found = findID(groupName, group, groupFields)
		if !found {
			return nil, &startError{126, groupName, errors.New("there is no such group")}
		}
	}
	a.Groups = []uint32{a.GID}
	if groupName != "" || entry == nil {
		return a, nil
	}
	for _, g := range parseTable(group, groupFields) {
		id, _ := parseID(g[idField])
		if slices.Contains(strings.Split(g[membersField], ","), entry[nameField]) && !slices.Contains(a.Groups, id) {
			a.Groups = append(a.Groups, id)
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
func readTable(root int, name string) string {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(root, name, how)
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
	a, err := FindAccount(unix.AT_FDCWD, l.command.User) // this process works in /
	if err != nil {
		return err
	}
	for _, fd := range stdio {
		if err := unix.Fchown(fd, int(a.UID), int(a.GID)); err != nil {
			return &startError{126, l.command.User, errors.New("the sandbox does not have that many ids")}
		}
	}
	if !slices.ContainsFunc(l.command.Env, func(variable string) bool { return strings.HasPrefix(variable, "HOME=") }) {
		l.command.Env = append(l.command.Env, "HOME="+a.Home)
	}
	l.add(unix.SYS_SETGROUPS, uintptr(len(a.Groups)), pin(l, &a.Groups[0]))
	l.add(unix.SYS_SETRESGID, uintptr(a.GID), uintptr(a.GID), uintptr(a.GID))
	l.add(unix.SYS_SETRESUID, uintptr(a.UID), uintptr(a.UID), uintptr(a.UID))
	if a.UID != 0 {
		l.capabilities = 0
	}
	return nil
}
