package hdf5

import (
	"math/bits"
	"slices"
	"strings"
)

// A link is a name in a group. Only a hard one has an address.
type link struct {
	name    string
	hard    bool
	address uint64
}

// readLinks returns a group's links, by name. They are in a symbol table, in the header itself, or in a heap.
func (f *file) readLinks(h header) (links []link) {
	if h.has(symbolTableMessage) {
		links = f.readSymbolTable(f.first(h, symbolTableMessage))
	}
	for _, m := range h[linkMessage] {
		links = append(links, readLink(f.open(m)))
	}
	if h.has(linkInfoMessage) {
		c := f.first(h, linkInfoMessage)
		c.skip(1)
		c.skip(8 * bit(c.count(1), 0))
		heapAddress := c.address()
		if heapAddress != undefined {
			heap := f.readHeap(heapAddress)
			for _, id := range f.readNameIndex(c.address()) {
				links = append(links, readLink(f.heapObject(heap, id)))
			}
		}
	}
	if f.err != nil {
		return nil
	}
	slices.SortFunc(links, func(a, b link) int { return strings.Compare(a.name, b.name) })
	return links
}

func readLink(c *cursor) link {
	c.skip(1)
	flags := c.count(1)
	l := link{hard: c.count(bit(flags, 3)) == 0}
	c.skip(8*bit(flags, 2) + bit(flags, 4))
	l.name = c.file.name(c.take(c.count(1 << (flags & 3))))
	if l.hard {
		l.address = c.address()
	}
	return l
}

func (f *file) readSymbolTable(c *cursor) (links []link) {
	tree := c.address()
	heap := f.at(c.address())
	heap.expect("HEAP")
	heap.skip(4 + 2*f.lengthSize)
	names := heap.address()
	f.walkTree(tree, f.lengthSize, -1, func(_ *cursor, address uint64) {
		node := f.at(address)
		node.expect("SNOD")
		node.skip(2)
		for n := node.count(2); n > 0 && f.err == nil; n-- {
			const softLink = 2
			l := link{name: f.at(names + node.address()).text(1)}
			l.address = node.address()
			l.hard = node.count(4) != softLink
			node.skip(20)
			links = append(links, l)
			if len(links) > maxVariables {
				f.unsupported("so large a group")
			}
		}
	})
	return links
}

// walkTree visits each entry at the bottom of a B-tree of version 1, with its key. wantLevel is -1 for the root.
func (f *file) walkTree(address uint64, keyBytes, wantLevel int, visit func(key *cursor, child uint64)) {
	c := f.at(address)
	c.expect("TREE")
	c.skip(1)
	level := c.count(1)
	entries := c.count(2)
	c.skip(2 * f.offsetSize)
	if wantLevel >= 0 && level != wantLevel {
		f.fail(errDamaged)
	}
	for ; entries > 0 && f.step(); entries-- {
		key := f.over(c.take(keyBytes))
		child := c.address()
		if level == 0 {
			visit(key, child)
		} else {
			f.walkTree(child, keyBytes, level-1, visit)
		}
	}
}

// readNameIndex returns the heap ids in a group's B-tree of version 2.
func (f *file) readNameIndex(address uint64) (ids []*cursor) {
	c := f.at(address)
	c.expect("BTHD")
	c.skip(2)
	nodeBytes := c.count(4)
	recordBytes := c.count(2)
	depth := c.count(2)
	c.skip(2)
	root := c.address()
	records := c.count(2)
	if depth > 1 || recordBytes == 0 || nodeBytes < 10 {
		f.unsupported("so large a group")
		return nil
	}
	readNode := func(address uint64, signature string, records int) *cursor {
		node := f.at(address)
		node.expect(signature)
		node.skip(2)
		for ; records > 0 && f.step(); records-- {
			node.skip(4) // the name's hash
			ids = append(ids, f.over(node.take(recordBytes-4)))
		}
		return node
	}
	if records == 0 {
		return nil
	}
	if depth == 0 {
		readNode(root, "BTLF", records)
		return ids
	}
	node := readNode(root, "BTIN", records)
	countBytes := roundUp(bits.Len(uint((nodeBytes-10)/recordBytes)), 8) / 8
	for range records + 1 {
		leaf := node.address()
		readNode(leaf, "BTLF", node.count(countBytes))
	}
	return ids
}

// A heap is a fractal heap. Its blocks lie in rows, and double in size from the third row on.
type heap struct {
	width, rows, firstBlockBytes, offsetBytes int
	root                                      uint64
}

func (f *file) readHeap(address uint64) (h heap) {
	c := f.at(address)
	c.expect("FRHP")
	c.skip(3)
	if c.count(2) > 0 {
		f.unsupported("a compressed group")
	}
	c.skip(5 + 10*f.lengthSize + 2*f.offsetSize)
	h.width = c.count(2)
	h.firstBlockBytes = c.length()
	c.skip(f.lengthSize)
	h.offsetBytes = roundUp(c.count(2), 8) / 8
	c.skip(2)
	h.root = c.address()
	h.rows = c.count(2)
	return h
}

// heapObject returns a cursor at the object that an id names.
func (f *file) heapObject(h heap, id *cursor) *cursor {
	id.expect("\x00") // a managed object, which is one that lies in a block
	offset := id.count(h.offsetBytes)
	block := h.root
	if h.rows > 0 {
		table := f.at(h.root)
		table.expect("FHIB")
		table.skip(1 + f.offsetSize + h.offsetBytes)
		for i := 0; h.width > 0 && f.step(); i++ {
			block = table.address()
			size := h.firstBlockBytes << min(max(i/h.width-1, 0), 30)
			if offset < size {
				break
			}
			offset -= size
		}
	}
	f.at(block).expect("FHDB")
	return f.at(block + uint64(offset))
}
