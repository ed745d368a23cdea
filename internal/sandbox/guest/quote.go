package guest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Quote makes one word for sh, on one line and in valid UTF-8, which is all that the Engine API carries.
// Text that cannot stand in quotes loses the newlines at its end.
func Quote(text string) string {
	if strings.ToValidUTF8(text, "") == text && !strings.Contains(text, "\n") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return `"$(printf '` + octal(text) + `')"`
}

// octal escapes every byte for printf.
func octal(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		fmt.Fprintf(&escaped, `\%03o`, c)
	}
	return escaped.String()
}

// BashWord makes one word for bash, in printable ASCII.
func BashWord(text string) string {
	word := []byte("$'")
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			word = fmt.Appendf(word, `\%03o`, c)
		} else {
			word = append(word, c)
		}
	}
	return string(word) + "'"
}

// exportable matches a variable that bash will set, but for a few of its own.
var exportable = regexp.MustCompile(`^[A-Za-z_]\w*=`)

var bashOwns = regexp.MustCompile(`^(E?UID|PPID|BASHOPTS|SHELLOPTS|BASH_VERSINFO)=`)

// Line returns one line of bash that execs the requested process. A runtime that sends it
// through a stream keeps the variables out of lists of processes and out of audit logs.
func (r Request) Line() string {
	var exports, odd, words strings.Builder
	for _, variable := range r.Env {
		if exportable.MatchString(variable) && !bashOwns.MatchString(variable) {
			exports.WriteString("export " + BashWord(variable) + "; ")
		} else {
			odd.WriteString(" " + BashWord(variable))
		}
	}
	if odd.Len() > 0 {
		words.WriteString(" env --" + odd.String())
	}
	for _, arg := range r.Args {
		words.WriteString(" " + BashWord(arg))
	}
	return "cd /; " + exports.String() + "exec" + words.String()
}

var mountEscape = regexp.MustCompile(`\\[0-7]{3}`)

// MountPoints reads a mountinfo file, and returns the set of its mount points.
func MountPoints(mountinfo string) map[string]bool {
	points := map[string]bool{}
	for line := range strings.Lines(mountinfo) {
		if f := strings.Split(line, " "); len(f) > 5 {
			point := mountEscape.ReplaceAllStringFunc(f[4], func(escape string) string {
				c, _ := strconv.ParseUint(escape[1:], 8, 8)
				return string([]byte{byte(c)})
			})
			points[point] = true
		}
	}
	return points
}
