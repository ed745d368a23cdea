package network

import (
	"net/netip"
	"slices"
	"strings"
)

// AllowsName reports whether the policy grants a canonical host name.
func (p Policy) AllowsName(name string) bool {
	return p.Mode == Public || p.Mode == Allowlist && slices.ContainsFunc(p.Hosts, func(entry string) bool {
		return entry == name || strings.HasPrefix(entry, "*.") && strings.HasSuffix(name, entry[1:])
	})
}

// ListsName reports whether the task names this very host, and not by a pattern.
func (p Policy) ListsName(name string) bool { return !p.Offline() && slices.Contains(p.Hosts, name) }

// ListsAddr reports whether the task lists an address, or a range that holds it.
func (p Policy) ListsAddr(addr netip.Addr) bool {
	addr = addr.Unmap()
	return !p.Offline() && slices.ContainsFunc(p.Hosts, func(entry string) bool {
		prefix, err := netip.ParsePrefix(entry)
		return entry == addr.String() || err == nil && prefix.Contains(addr)
	})
}

var (
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	globalSix = netip.MustParsePrefix("2000::/3")
	reserved  = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's services for its hosts
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 carry an IPv4 address
		netip.MustParsePrefix("2002::/16"),
	}
)

// IsPublic reports whether an address is on the internet at large, however it is spelt.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalSix.Contains(addr)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}
