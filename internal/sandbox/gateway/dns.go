package gateway

import (
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/reprise-eval/reprise/internal/task/network"
)

// maxLookups bounds the names that are being looked up for a sandbox.
const maxLookups = 32

// serveDNS answers queries until the port is closed. None is passed on: the host looks up only the names that the policy allows.
func (d *direct) serveDNS(port net.PacketConn) {
	slots := make(chan struct{}, maxLookups)
	for {
		query := make([]byte, 1500)
		n, client, err := port.ReadFrom(query)
		if err != nil {
			return
		}
		slots <- struct{}{}
		answering := d.spawn(func() {
			defer func() { <-slots }()
			if answer, err := d.answer(query[:n]); err == nil {
				_, _ = port.WriteTo(answer, client) // The client asks again.
			}
		})
		if !answering {
			return
		}
	}
}

// answer returns the reply to a query. A name has one IPv4 address or does not exist, and has no other records.
func (d *direct) answer(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	if question.Type != dnsmessage.TypeA {
		return reply.Pack()
	}
	address, found := d.resolve(network.Canonical(question.Name.String()))
	if !found {
		reply.RCode = dnsmessage.RCodeNameError
		return reply.Pack()
	}
	reply.Answers = []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}, Body: &dnsmessage.AResource{A: address.As4()},
	}}
	return reply.Pack()
}

// resolve returns the address inside the sandbox that leads to a host. A name that gets none is recorded.
func (d *direct) resolve(name string) (netip.Addr, bool) {

	p := d.proxy
	// A host that a mirror stands in for need not resolve.
	if p.front == nil || !p.front.ServesHost(name) {
		if _, err := p.plan(p.ctx, "https", name, 443); err != nil {
			p.record(destination{host: name}, fmt.Errorf("looking it up: %w", err))
			return netip.Addr{}, false
		}
	}
	d.useWeb()()
	return webAddress, true
}
