package compare

import (
	"bytes"
	"compress/bzip2"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/ulikunitz/xz"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/hdf5"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// This file compares binary formats. The numbers of HDF5 are read. The others are opaque: only their bytes are compared, and nothing
// that they hold is ever run.

var (
	// hdf5Formats may be HDF5: netCDF is from version 4, and MATLAB's from 7.3.
	hdf5Formats   = set(".h5 .hdf5 .nc .mat")
	rFormats      = set(".rds .rda .rdata")
	opaqueFormats = set(".pkl .pickle .joblib .parquet .feather")
)

func extensionOf(name string) string {
	return path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}

// IsBinary reports whether a name is that of HDF5 or of an opaque format.
func IsBinary(name string) bool {
	extension := extensionOf(name)
	return hdf5Formats[extension] || rFormats[extension] || opaqueFormats[extension]
}

// addHDF5 adds a file's datasets and numeric attributes. It fails if some dataset cannot be read, so that none is passed over.
func (d *Document) addHDF5(data []byte) error {
	variables, err := hdf5.Read(data)
	for _, v := range variables {
		switch isAttribute := strings.Contains(v.Name, "@"); {
		case v.Problem == nil:
			d.addArray(v.Name, &v.Array)
		case !isAttribute:
			return errors.New(quote(v.Name) + ": " + v.Problem.Error())
		}
	}
	return err
}

// A fingerprint is the hash of what an opaque file holds.
type fingerprint [sha256.Size]byte

// fingerprintOf leaves out compression, and the header in which R and MATLAB record their version and the time.
func fingerprintOf(name string, data []byte) (*fingerprint, error) {
	data, err := decompress(data)
	if err != nil {
		return nil, err
	}
	const matlabHeader = 116
	switch extension := extensionOf(name); {
	case len(data) == 0:
		return nil, errors.New("it is empty")
	case rFormats[extension]:
		data = withoutRHeader(data)
	case extension == ".mat" && bytes.HasPrefix(data, []byte("MATLAB")) && len(data) > matlabHeader:
		data = data[matlabHeader:]
	}
	return new(fingerprint(sha256.Sum256(data))), nil
}

// decompress undoes gzip, bzip2 or xz, which R chooses among without a change of name.
func decompress(data []byte) (_ []byte, err error) {
	var r io.Reader = bytes.NewReader(data)
	switch {
	case bytes.HasPrefix(data, []byte("BZh")):
		r = bzip2.NewReader(r)
	case bytes.HasPrefix(data, []byte("\xfd7zXZ\x00")):
		r, err = xz.NewReader(r)
	default:
		r, err = datafile.Gunzip(r)
	}
	if err != nil {
		return nil, err
	}
	return readLimited(r, MaxFileBytes)
}

// withoutRHeader skips what "R Internals" puts before the objects: the format, three versions, and from format 3 the encoding's name.
func withoutRHeader(data []byte) []byte {
	rest := data
	for _, magic := range []string{"RDX2\n", "RDX3\n"} {
		rest = bytes.TrimPrefix(rest, []byte(magic))
	}
	rest, isXDR := bytes.CutPrefix(rest, []byte("X\n"))
	if !isXDR || len(rest) < 16 {
		return data
	}
	length := uint64(12)
	if binary.BigEndian.Uint32(rest) == 3 {
		length += 4 + uint64(binary.BigEndian.Uint32(rest[12:]))
	}
	if length >= uint64(len(rest)) {
		return data
	}
	return rest[length:]
}

// point returns a number that changes whenever the file does.
func (f *fingerprint) point() claim.Point {
	return claim.Point{0, float64(binary.BigEndian.Uint64(f[:])>>11) / (1 << 53)}
}

// diffFingerprints compares the replays' opaque files with the reference.
func (r *Reference) diffFingerprints(replays []*Regenerated) claim.Diff {
	d := claim.Diff{Status: claim.Agrees, Runs: len(replays), Note: "it has the same bytes", Differences: []claim.Change{}}
	if slices.ContainsFunc(replays, func(got *Regenerated) bool { return *got.fingerprint != *r.fingerprint }) {
		d.Status = claim.Differs
		d.Note = "it has other bytes"
	}
	return d
}

// IsOpaque reports whether only the reference's bytes are compared, so that a difference may be no more than rounding error.
func (r *Reference) IsOpaque() bool { return r.fingerprint != nil }
