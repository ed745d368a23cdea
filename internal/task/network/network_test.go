package network

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	p, err := Parse("allowlist", []string{"Example.ORG.", "example.org", " *.Data.test ", "10.0.0.0/8", "2001:DB8:0::1", "::ffff:10.1.1.1"})
	if got := fmt.Sprint(p.Hosts, err); got != "[example.org *.data.test 10.0.0.0/8 2001:db8::1 10.1.1.1] <nil>" {
		t.Errorf("got %s", got)
	}
	for host, want := range map[string]string{
		"https://a.test": "no scheme", "a.test:443": "port", "a.test/x": "path", "10.0.0.1/8": "write 10.0.0.0/8",
		"*": "host name", "a.*.test": "host name", "": "host name", "127.1": "host name", "0x7f000001": "host name", "a b": "host name",
	} {
		if _, err := Parse("allowlist", []string{host}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", host, err, want)
		}
	}
	if _, err := Parse("public", []string{"a.test"}); !strings.Contains(fmt.Sprint(err), "needs network_mode") {
		t.Errorf("hosts without allowlist: %v", err)
	}
	if _, err := Parse("no_network", nil); !strings.Contains(fmt.Sprint(err), `did you mean "no-network"`) {
		t.Errorf("a misspelt mode: %v", err)
	}
}

func TestAllowsName(t *testing.T) {
	p := Policy{Mode: Allowlist, Hosts: []string{"a.test", "*.b.test"}}
	for name, want := range map[string]bool{
		"a.test":      true,
		"x.a.test":    false,
		"x.y.b.test":  true,
		"b.test":      false,
		"evilb.test":  false,
		"a.test.evil": false,
	} {
		if p.AllowsName(name) != want || (Policy{Hosts: p.Hosts}).AllowsName(name) {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestIsPublic(t *testing.T) {
	for want, addrs := range map[bool]string{
		true: "203.0.113.7 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7",
		false: "127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2001:db8::1%eth0",
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if IsPublic(netip.MustParseAddr(addr)) != want {
				t.Errorf("%s: want %v", addr, want)
			}
		}
	}
}
