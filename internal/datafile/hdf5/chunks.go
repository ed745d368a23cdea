package hdf5

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"slices"
)

// The filters that can be undone.
const (
	deflateFilter  = 1
	shuffleFilter  = 2
	checksumFilter = 3
	checksumBytes  = 4
)

// readChunks copies each chunk of a dataset into its place in data.
func (f *file) readChunks(h header, layout *cursor, shape []int, elementBytes int, data []byte) {
	// A chunk's dimensions end with one for the bytes of an element.
	if layout.count(1) != len(shape)+1 || len(shape) == 0 {
		f.fail(errDamaged)
	}
	tree := layout.address()
	chunkShape := make([]int, len(shape))
	chunkBytes := elementBytes
	for i := range chunkShape {
		chunkShape[i] = layout.count(4)
		chunkBytes = min(chunkBytes*chunkShape[i], maxUnpackedBytes+1)
	}
	filters := f.readFilters(h)
	if tree == undefined || len(data) == 0 {
		return
	}
	f.walkTree(tree, 8+8*(len(shape)+1), -1, func(key *cursor, address uint64) {
		chunk := f.at(address).take(key.count(4))
		skipped := key.number(4)
		origin := make([]int, len(shape))
		for i := range origin {
			origin[i] = key.count(8)
		}
		f.unpacked += max(chunkBytes, len(chunk))
		if f.unpacked > maxUnpackedBytes {
			f.fail(fmt.Errorf("with it the file unpacks to more than %d bytes", maxUnpackedBytes))
		}
		for i, filter := range slices.Backward(filters) {
			if skipped>>i&1 == 0 && f.err == nil {
				chunk = f.undo(filter, chunk, chunkBytes, elementBytes)
			}
		}
		if len(chunk) != chunkBytes || chunkBytes == 0 {
			f.fail(errDamaged)
		}
		if f.err == nil {
			place(data, shape, chunk, chunkShape, origin)
		}
	})
}

// readFilters returns the ids of a dataset's filters, in the order in which they were applied.
func (f *file) readFilters(h header) (filters []int) {
	if !h.has(filtersMessage) {
		return nil
	}
	c := f.first(h, filtersMessage)
	version := c.count(1)
	count := c.count(1)
	if version == 1 {
		c.skip(6)
	}
	for range count {
		id := c.count(2)
		if id < deflateFilter || id > checksumFilter || slices.Contains(filters, id) {
			f.unsupported("data that is compressed by other means than gzip")
		}
		nameBytes := 0
		if version == 1 {
			nameBytes = c.count(2)
		}
		c.skip(2)
		settings := c.count(2)
		if version == 1 {
			settings = roundUp(settings, 2)
		}
		c.skip(nameBytes + 4*settings)
		filters = append(filters, id)
	}
	return filters
}

// undo reverses one filter of a chunk whose values take chunkBytes.
func (f *file) undo(filter int, chunk []byte, chunkBytes, elementBytes int) []byte {
	switch filter {
	case checksumFilter:
		return f.over(chunk).take(len(chunk) - checksumBytes)
	case shuffleFilter:
		plain := slices.Clone(chunk)
		count := len(chunk) / elementBytes
		for i := range count * elementBytes {
			plain[i] = chunk[i%elementBytes*count+i/elementBytes]
		}
		return plain
	}
	r, err := zlib.NewReader(bytes.NewReader(chunk))
	if err == nil {
		chunk, err = io.ReadAll(io.LimitReader(r, int64(chunkBytes+checksumBytes+1)))
	}
	if err != nil {
		f.fail(errDamaged)
	}
	return chunk
}

// place copies the part of a chunk that lies within an array to its origin there.
func place(array []byte, shape []int, chunk []byte, chunkShape, origin []int) {
	arrayStride := len(array) / shape[0]
	chunkStride := len(chunk) / chunkShape[0]
	rows := min(chunkShape[0], shape[0]-origin[0])
	if rows > 0 && len(shape) == 1 {
		copy(array[origin[0]*arrayStride:], chunk[:rows*chunkStride])
		return
	}
	for i := range rows {
		row := array[(origin[0]+i)*arrayStride:][:arrayStride]
		place(row, shape[1:], chunk[i*chunkStride:][:chunkStride], chunkShape[1:], origin[1:])
	}
}
