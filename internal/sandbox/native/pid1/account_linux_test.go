package pid1

import (
	"fmt"
	"testing"
)

func TestFindAccount(t *testing.T) {
	const (
		passwd = "broken\nroot:x:0:0::/root:/bin/sh\nbad:x:none:0::/:\nsolver:x:1001:100::/home/solver:/bin/sh\n7:x:8:8:::\n"
		group  = "users:x:100:solver\nlab:x:2000:other,solver\nresolvers:x:3000:resolver\n"
	)
	for user, want := range map[string]string{
		"":           "&{0 0 [0] /root} <nil>",
		"solver":     "&{1001 100 [100 2000] /home/solver} <nil>",
		"1001":       "&{1001 100 [100 2000] /home/solver} <nil>",
		"solver:lab": "&{1001 2000 [2000] /home/solver} <nil>",
		"7":          "&{7 0 [0] /} <nil>",
		"7:9":        "&{7 9 [9] /} <nil>",
		"bad":        `<nil> "bad": there is no such user`,
		"4294967295": `<nil> "4294967295": there is no such user`,
		"root:none":  `<nil> "none": there is no such group`,
	} {
		if got := fmt.Sprint(findAccount(user, passwd, group)); got != want {
			t.Errorf("%q: got %s, want %s", user, got, want)
		}
	}
}
