package hdf5

import "bytes"

// The types of message in an object's header that are read.
const (
	dataspaceMessage     = 0x01
	linkInfoMessage      = 0x02
	datatypeMessage      = 0x03
	fillMessage          = 0x05
	linkMessage          = 0x06
	externalMessage      = 0x07
	layoutMessage        = 0x08
	filtersMessage       = 0x0b
	attributeMessage     = 0x0c
	continuationMessage  = 0x10
	symbolTableMessage   = 0x11
	attributeInfoMessage = 0x15
)

// A header is an object's messages, by their type.
type header map[int][]message

type message struct {
	data []byte
	// shared is set if the data only points to a message elsewhere.
	shared bool
}

func (h header) has(kind int) bool { return len(h[kind]) > 0 }

// open returns a cursor over a message.
func (f *file) open(m message) *cursor {
	if m.shared {
		f.unsupported("a type or setting that several objects share")
	}
	return f.over(m.data)
}

// first returns a cursor over the first message of a type, which must be there.
func (f *file) first(h header, kind int) *cursor {
	if !h.has(kind) {
		f.fail(errDamaged)
		return f.over(nil)
	}
	return f.open(h[kind][0])
}

// readHeader reads an object's header of version 1 or 2, with its continuations.
func (f *file) readHeader(address uint64) header {
	c := f.at(address)
	version2 := bytes.HasPrefix(c.rest, []byte("OHDR"))
	// Each message starts with its type, 2 bytes of size, 1 of flags, and some more.
	typeBytes, moreBytes, size := 2, 3, 0
	if version2 {
		c.skip(5)
		flags := c.count(1)
		c.skip(16*bit(flags, 5) + 4*bit(flags, 4))
		typeBytes = 1
		moreBytes = 2 * bit(flags, 2)
		size = c.count(1 << (flags & 3))
	} else {
		c.expect("\x01")
		c.skip(7)
		size = c.count(4)
		c.skip(4)
	}

	h := header{}
	blocks := []*cursor{f.over(c.take(size))}
	for i := 0; i < len(blocks); i++ {
		for block := blocks[i]; len(block.rest) >= typeBytes+3+moreBytes && f.step(); {
			kind := block.count(typeBytes)
			length := block.count(2)
			flags := block.count(1)
			block.skip(moreBytes)
			m := message{data: block.take(length), shared: bit(flags, 1) == 1}
			h[kind] = append(h[kind], m)
			if kind == continuationMessage {
				blocks = append(blocks, f.continuation(f.open(m), version2))
			}
		}
	}
	return h
}

// continuation returns a cursor over the further messages that a continuation message points to.
func (f *file) continuation(c *cursor, version2 bool) *cursor {
	block := f.at(c.address())
	size := c.length()
	if version2 {
		block.expect("OCHK")
		size -= 8 // the signature and the checksum
	}
	return f.over(block.take(size))
}

// bit returns 1 if the nth bit of flags is set, and else 0.
func bit(flags, n int) int { return flags >> n & 1 }
