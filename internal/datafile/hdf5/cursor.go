package hdf5

import (
	"bytes"
	"encoding/binary"
	"math"
)

// undefined is the address of something that was never written.
const undefined = math.MaxUint64

// A cursor reads fields one after another. A read past its end fails the file's current object.
type cursor struct {
	file *file
	rest []byte
}

// at returns a cursor at an address.
func (f *file) at(address uint64) *cursor {
	if address > uint64(len(f.data)) {
		f.fail(errDamaged)
	}
	if !f.step() {
		return f.over(nil)
	}
	return f.over(f.data[address:])
}

// over returns a cursor over some bytes.
func (f *file) over(data []byte) *cursor { return &cursor{file: f, rest: data} }

// take returns the next n bytes, or nil if there are fewer.
func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.file.fail(errDamaged)
	}
	if c.file.err != nil {
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) skip(n int) { c.take(n) }

// expect reads a structure's signature.
func (c *cursor) expect(signature string) {
	if string(c.take(len(signature))) != signature {
		c.file.fail(errDamaged)
	}
}

// number reads a little-endian integer of up to 8 bytes.
func (c *cursor) number(size int) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

// count is number for a size or an index. One that is too large for any file here is returned as the largest int32.
func (c *cursor) count(size int) int { return int(min(c.number(size), math.MaxInt32)) }

func (c *cursor) length() int { return c.count(c.file.lengthSize) }

func (c *cursor) address() uint64 {
	address := c.number(c.file.offsetSize)
	if c.file.offsetSize == 4 && address == math.MaxUint32 {
		return undefined
	}
	return address
}

// text reads up to a NUL, and then on to a multiple of that many bytes.
func (c *cursor) text(multiple int) string {
	end := bytes.IndexByte(c.rest[:min(len(c.rest), maxPathBytes)], 0)
	if end < 0 {
		c.file.fail(errDamaged)
		return ""
	}
	text := c.file.name(c.rest[:end])
	c.skip(roundUp(end+1, multiple))
	return text
}

// name copies a name, cut just past the longest that is accepted. Its bytes count as reads, since many links may share them.
func (f *file) name(text []byte) string {
	text = text[:min(len(text), maxPathBytes+1)]
	f.reads += len(text) / 16
	return string(text)
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
