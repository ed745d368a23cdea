package network

import (
	"slices"
	"testing"
)

// Hosts that are accepted are in a form that is read as itself.
func FuzzHosts(f *testing.F) {
	for _, host := range []string{" *.Example.org. ", "::ffff:192.0.2.1", "192.0.2.0/24"} {
		f.Add(host)
	}
	f.Fuzz(func(t *testing.T, host string) {
		if p, err := Parse(string(Allowlist), []string{host}); err == nil {
			if again, err := Parse(string(Allowlist), p.Hosts); err != nil || !slices.Equal(again.Hosts, p.Hosts) {
				t.Errorf("%q became %q, %v", p.Hosts, again.Hosts, err)
			}
		}
	})
}
