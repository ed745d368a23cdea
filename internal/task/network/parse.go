package network

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// Parse checks a task's network_mode and allowed_hosts by Harbor's rules, and
// puts the hosts in canonical form. The default for an absent mode is the caller's to choose.
func Parse(mode string, hosts []string) (Policy, error) {
	modes := []string{string(None), string(Allowlist), string(Public)}
	if !slices.Contains(modes, mode) {
		return Policy{}, fmt.Errorf("unknown network_mode %q: %s", mode, plaintext.Suggest(mode, modes))
	}
	p := Policy{Mode: Mode(mode)}
	if len(hosts) > 0 && p.Mode != Allowlist {
		return Policy{}, fmt.Errorf("allowed_hosts needs network_mode = %q, not %q", Allowlist, mode)
	}
	seen := map[string]bool{}
	for _, written := range hosts {
		host, err := parseEntry(Canonical(strings.TrimSpace(written)))
		if err != nil {
			return Policy{}, fmt.Errorf("allowed_hosts entry %q: %w", written, err)
		}
		if !seen[host] {
			seen[host] = true
			p.Hosts = append(p.Hosts, host)
		}
	}
	return p, nil
}

// Canonical lower-cases a host and drops its trailing dot.
func Canonical(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

func parseEntry(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	if prefix, err := netip.ParsePrefix(host); err == nil {
		if prefix != prefix.Masked() {
			return "", fmt.Errorf("the range has host bits set; write %s", prefix.Masked())
		}
		return prefix.String(), nil
	}
	switch {
	case strings.ContainsAny(host, ":/"):
		return "", errors.New("give a host alone, with no scheme, port or path")
	case !ValidName(strings.TrimPrefix(host, "*.")):
		return "", errors.New("give a host name, a *.suffix pattern, an IP address or a CIDR range")
	}
	return host, nil
}

// ValidName reports whether a canonical host is a DNS name. One that ends in a
// number is not: resolvers read 127.1 and 0x7f000001 as addresses.
func ValidName(host string) bool {
	labels := strings.Split(host, ".")
	for _, l := range labels {
		if l == "" || len(l) > 63 || l[0] == '-' || l[len(l)-1] == '-' || strings.Trim(l, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	last := labels[len(labels)-1]
	hex, isHex := strings.CutPrefix(last, "0x")
	numeric := strings.Trim(last, "0123456789") == "" || isHex && strings.Trim(hex, "0123456789abcdef") == ""
	return len(host) <= 253 && !numeric
}
