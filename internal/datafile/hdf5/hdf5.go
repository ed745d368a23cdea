// Package hdf5 reads the numbers in an HDF5 file, as The HDF Group's "HDF5 File Format Specification" lays them out.
//
// The files are untrusted. Every address is checked, the work and the memory are bounded, and nothing outside the file
// is opened. What this package cannot read is returned by name with the reason, never as a number.
package hdf5

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/reprise-eval/reprise/internal/datafile"
)

// Bounds on the work for one file.
const (
	// maxReads counts the structures that are looked up by their address, and the messages and links in them.
	maxReads = 1 << 20
	// maxUnpackedBytes counts the chunks, after their filters.
	maxUnpackedBytes = 256 << 20
	// maxPathBytes also bounds how deep groups lie.
	maxPathBytes = 1024
	maxVariables = 10_000
)

var errDamaged = errors.New("it is damaged or cut short")

// A Variable is a dataset, such as "fields/ex", or an attribute, such as "fields/ex@frequency".
type Variable struct {
	Name string
	datafile.Array
	// Problem says why it could not be read.
	Problem error
}

// A file is being read.
type file struct {
	// data starts at the superblock, from which all addresses count.
	data                   []byte
	offsetSize, lengthSize int
	// err is the first problem with the object or attribute that is being read. Reads give zeros once it is set.
	err error

	reads, values, unpacked int
	// seen has the first name of each object.
	seen      map[uint64]string
	variables []Variable
}

// Read returns the datasets and attributes of a file.
func Read(data []byte) ([]Variable, error) {
	signature := []byte("\x89HDF\r\n\x1a\n")
	start := 0
	for !bytes.HasPrefix(data[start:], signature) { // A user's block may come first.
		start = max(512, 2*start)
		if start >= len(data) {
			return nil, errors.New("it is not an HDF5 file")
		}
	}
	f := &file{data: data[start:], seen: map[uint64]string{}}
	root := f.readSuperblock()
	if f.err != nil {
		return nil, f.err
	}
	f.readObject("", root)
	if f.exhausted() {
		return nil, fmt.Errorf("it has more than %d variables or %d parts", maxVariables, maxReads)
	}
	return f.variables, nil
}

// readSuperblock returns the address of the root group.
func (f *file) readSuperblock() uint64 {
	c := f.at(8)
	version := c.number(1)
	if version < 2 {
		c.skip(4)
	}
	f.offsetSize = c.count(1)
	f.lengthSize = c.count(1)
	if version > 3 || f.offsetSize != 4 && f.offsetSize != 8 || f.lengthSize != 4 && f.lengthSize != 8 {
		f.unsupported("its version of HDF5")
	}
	switch version {
	case 0:
		c.skip(9 + 5*f.offsetSize)
	case 1:
		c.skip(13 + 5*f.offsetSize)
	default:
		c.skip(1 + 3*f.offsetSize)
	}
	return c.address()
}

// readObject adds a dataset, or all that is in a group, with the attributes.
func (f *file) readObject(name string, address uint64) {
	if first, seen := f.seen[address]; seen {
		f.fail(fmt.Errorf("it is another name for /%s", first))
		f.add(name, datafile.Array{})
		return
	}
	f.seen[address] = name
	header := f.readHeader(address)
	var links []link
	if header.has(layoutMessage) {
		f.add(name, f.readDataset(header))
	} else {
		links = f.readLinks(header)
		if f.err != nil {
			f.add(name+"/", datafile.Array{})
		}
	}
	f.readAttributes(name, header)
	for _, l := range links {
		path := l.name
		if name != "" {
			path = name + "/" + l.name
		}
		switch {
		case f.exhausted():
			return
		case len(path) > maxPathBytes:
			f.unsupported("so long a name")
			f.add(path[:maxPathBytes], datafile.Array{})
		case !l.hard:
			f.unsupported("a soft or external link")
			f.add(path, datafile.Array{})
		default:
			f.readObject(path, l.address)
		}
	}
}

// add adds a variable, or the problem that reading it has met.
func (f *file) add(name string, a datafile.Array) {
	if f.err != nil {
		a = datafile.Array{}
	}
	f.variables = append(f.variables, Variable{Name: name, Array: a, Problem: f.err})
	f.err = nil
}

func (f *file) exhausted() bool { return f.reads > maxReads || len(f.variables) > maxVariables }

// step counts one read, and reports whether reading may go on.
func (f *file) step() bool {
	f.reads++
	if f.exhausted() {
		f.fail(errDamaged)
	}
	return f.err == nil
}

func (f *file) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *file) unsupported(what string) { f.fail(fmt.Errorf("reprise cannot read %s", what)) }
