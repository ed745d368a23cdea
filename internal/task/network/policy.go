// Package network says which outside hosts a sandbox may reach.
package network

// Mode is one of Harbor's network modes.
type Mode string

// The modes.
const (
	None      Mode = "no-network"
	Allowlist Mode = "allowlist"
	Public    Mode = "public"
)

// A Policy is what a task grants. The zero value grants nothing.
type Policy struct {
	Mode Mode `json:"mode"`
	// Hosts are names, *.suffix patterns, addresses and CIDR ranges.
	Hosts []string `json:"hosts,omitempty"`
}

// Offline reports whether the policy grants nothing.
func (p Policy) Offline() bool { return p.Mode != Allowlist && p.Mode != Public }
