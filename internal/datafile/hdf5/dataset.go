package hdf5

import (
	"bytes"
	"fmt"

	"github.com/reprise-eval/reprise/internal/datafile"
)

// readDataset reads the values of an object that has a layout.
func (f *file) readDataset(h header) datafile.Array {
	element := f.readDatatype(f.first(h, datatypeMessage), true)
	shape, count := f.readDataspace(f.first(h, dataspaceMessage))
	if h.has(externalMessage) {
		f.unsupported("data that is kept in another file")
	}
	if f.err != nil {
		return datafile.Array{}
	}

	const compact, contiguous, chunked = 0, 1, 2
	layout := f.first(h, layoutMessage)
	version := layout.count(1)
	class := layout.count(1)
	size := count * element.Bytes()
	var data []byte
	switch {
	case version < 3 || version > 5:
		f.unsupported("its version of a dataset's layout")
	case class == compact:
		layout.skip(2)
		data = layout.take(size)
	case class == contiguous:
		if address := layout.address(); address != undefined {
			data = f.at(address).take(size)
		} else {
			data = f.filled(h, element, count)
		}
	case class == chunked && version == 3:
		data = f.filled(h, element, count)
		f.readChunks(h, layout, shape, element.Bytes(), data)
	default:
		f.unsupported(`a virtual dataset, or chunks written with libver="latest"`)
	}
	return f.decode(element, shape, data)
}

func (f *file) decode(element datafile.Element, shape []int, data []byte) datafile.Array {
	if f.err != nil {
		return datafile.Array{}
	}
	return *element.Decode(data, shape, false)
}

// filled returns the data of a dataset to which nothing was written.
func (f *file) filled(h header, element datafile.Element, count int) []byte {
	value := make([]byte, element.Bytes())
	if h.has(fillMessage) {
		c := f.first(h, fillMessage)
		var defined bool
		if c.count(1) < 3 {
			c.skip(2)
			defined = c.count(1) == 1
		} else {
			defined = bit(c.count(1), 5) == 1
		}
		if defined {
			copy(value, c.take(c.count(4)))
		}
	}
	return bytes.Repeat(value, count)
}

// readDataspace returns a shape and its number of values, which count towards the file's limit.
func (f *file) readDataspace(c *cursor) (shape []int, count int) {
	const null, deepest = 2, 32
	version := c.count(1)
	rank := c.count(1)
	c.skip(1)
	if version == 1 {
		c.skip(5)
	} else if c.count(1) == null {
		return []int{0}, 0
	}
	if rank > deepest {
		f.fail(errDamaged)
	}
	count = 1
	extent := 1 // like count, but taking an empty dimension as 1
	for range rank {
		n := c.length()
		shape = append(shape, n)
		count = min(count*n, datafile.MaxValues+1)
		extent = min(extent*max(n, 1), datafile.MaxValues+1)
	}
	if extent > datafile.MaxValues-f.values {
		f.fail(fmt.Errorf("with it the file has more than %d values", datafile.MaxValues))
	}
	if f.err == nil {
		f.values += count
	}
	return shape, count
}

// readDatatype reads a type of number. outermost is false for the type that another is made of.
func (f *file) readDatatype(c *cursor, outermost bool) datafile.Element {
	const integer, float, compound, enumeration, complexNumber = 0, 1, 6, 8, 11
	first := c.count(1)
	flags := c.count(3)
	size := c.count(4)
	e := datafile.Element{Size: size, BigEndian: bit(flags, 0) == 1}
	var ok bool
	switch class := first & 0xf; {
	case class == integer:
		e.Kind = "ui"[bit(flags, 3)]
		ok = c.count(2) == 0 && c.count(2) == 8*size && (size == 1 || size == 2 || size == 4 || size == 8)
	case class == float:
		e.Kind = 'f'
		c.skip(7)
		mantissaBits := c.count(1)
		c.skip(4)
		ok = mantissaBits > 0 && mantissaBits == map[int]int{2: 10, 4: 23, 8: 52}[size] && bit(flags, 6) == 0
	case class == enumeration && outermost: // as h5py writes booleans
		e = f.readDatatype(c, false)
		ok = e.Size == size
	case class == complexNumber && outermost && flags&7 == 1: // two parts of one type, real and imaginary
		e = f.readDatatype(c, false)
		e.Complex = true
		ok = e.Bytes() == size
	case class == compound && outermost && flags&0xffff == 2: // as h5py writes complex numbers
		e = f.readMember(c, first>>4, "r", 0)
		ok = e == f.readMember(c, first>>4, "i", e.Size) && 2*e.Size == size
		e.Complex = true
	}
	if !ok {
		f.unsupported(otherTypes)
	}
	return e
}

const otherTypes = "text, records, or numbers of an unusual type"

// readMember reads the type of a compound's member, which must have that name and offset.
func (f *file) readMember(c *cursor, version int, name string, offset int) datafile.Element {
	padding, offsetBytes := 8, 4
	if version >= 3 {
		padding, offsetBytes = 1, 1
	}
	if c.text(padding) != name || c.count(offsetBytes) != offset {
		f.unsupported(otherTypes)
	}
	if version == 1 {
		c.skip(28)
	}
	return f.readDatatype(c, false)
}

// readAttributes adds an object's attributes.
func (f *file) readAttributes(object string, h header) {
	for _, m := range h[attributeMessage] {
		if f.exhausted() {
			return
		}
		c := f.open(m)
		version := c.count(1)
		flags := c.count(1)
		nameBytes := c.count(2)
		typeBytes := c.count(2)
		spaceBytes := c.count(2)
		padding := 1
		switch version {
		case 1:
			padding = 8
		case 3:
			c.skip(1)
		}
		name := f.over(c.take(roundUp(nameBytes, padding))).text(1)
		element := f.readDatatype(f.open(message{c.take(roundUp(typeBytes, padding)), bit(flags, 0) == 1}), true)
		shape, count := f.readDataspace(f.open(message{c.take(roundUp(spaceBytes, padding)), bit(flags, 1) == 1}))
		f.add(object+"@"+name, f.decode(element, shape, c.take(count*element.Bytes())))
	}
	if h.has(attributeInfoMessage) {
		c := f.first(h, attributeInfoMessage)
		c.skip(1)
		c.skip(2 * bit(c.count(1), 0))
		if c.address() != undefined {
			f.unsupported("attributes that are kept in a heap")
			f.add(object+"@", datafile.Array{})
		}
	}
}
