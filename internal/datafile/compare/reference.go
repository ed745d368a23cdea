package compare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/figure"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// A Reference is the parsed file of a claim of the kind table, file or figure.
type Reference struct {
	kind claim.Kind
	name string
	data []byte
	// One of these is set.
	document    *Document
	figure      *figure.Figure
	fingerprint *fingerprint
}

// ReadReference parses a reference, and refuses one against which any file would pass.
func ReadReference(ctx context.Context, kind claim.Kind, name string, data []byte) (r *Reference, err error) {
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxFileBytes>>20)
	}
	if bytes.HasPrefix(data, []byte("version https://git-lfs.")) {
		return nil, errors.New("it is a Git LFS pointer, and not the file itself")
	}
	r = &Reference{kind: kind, name: name, data: data}
	if kind == claim.Figure {
		r.figure, err = figure.Read(ctx, data)
		return r, err
	}
	isBinary := kind == claim.File && IsBinary(name)
	if !isBinary || hdf5Formats[extensionOf(name)] {
		r.document, err = r.parse(ctx, name, data)
	}
	switch {
	case isBinary && (r.document == nil || err != nil):
		r.document = nil
		r.fingerprint, err = fingerprintOf(name, data)
		return r, err
	case err != nil:
		return nil, err
	case len(r.document.values) == 0:
		return nil, errors.New("it holds no numbers")
	case r.document.Numbers() == 0:
		return nil, errors.New("it holds no numbers but timings")
	}
	return r, nil
}

func (r *Reference) parse(ctx context.Context, name string, data []byte) (*Document, error) {
	switch {
	case r.kind == claim.Table:
		return parseTables(name, data)
	case IsTypeset(r.name):
		return parseReport(ctx, name, data)
	}
	return Parse(name, data)
}

// Layout names the rows and the columns of a table's reference, and none of its numbers. It is empty for other kinds.
func (r *Reference) Layout() string {
	if r.kind != claim.Table {
		return ""
	}
	var tables []string
	for _, p := range r.document.parts {
		tables = append(tables, p.(*tablePart).describe(maxSearched))
	}
	return strings.Join(tables, "; and one with ")
}

// A Regenerated is the file of one run, read for comparison with a reference.
type Regenerated struct {
	name        string
	alignment   *alignment
	figure      *comparedFigure
	fingerprint *fingerprint
}

// Read parses a regenerated file. An error is the file's fault, unless it is the context's.
func (r *Reference) Read(ctx context.Context, name string, data []byte) (*Regenerated, error) {
	got := &Regenerated{name: name}
	format := name
	if r.kind == claim.File && path.Ext(name) != ".gz" && path.Ext(r.name) != ".gz" && !IsTypeset(r.name) {
		format = r.name
	}
	document, drawn := r.document, r.figure
	var err error
	switch {
	case r.IsOpaque():
		got.fingerprint, err = fingerprintOf(r.name, data)
	case bytes.Equal(data, r.data) && path.Ext(format) == path.Ext(r.name):
	case r.kind == claim.Figure:
		drawn, err = figure.Read(ctx, data)
	default:
		document, err = r.parse(ctx, format, data)
	}
	if err == nil && document != nil {
		got.alignment = align(r.document, document)
	}
	if err == nil && drawn != nil {
		got.figure = compareFigure(r.figure, drawn)
	}
	return got, err
}

// Sample returns what one run gives for the claim.
func (r *Reference) Sample(c claim.Claim, got *Regenerated) claim.Sample {
	s := claim.Sample{Measure: r.Diff(c, []*Regenerated{got}, nil).Share()}
	if r.IsOpaque() {
		s.Curve = []claim.Point{got.fingerprint.point()}
		return s
	}
	if got.figure == nil {
		s.Curve = got.alignment.points()
		return s
	}
	for i, x := range got.figure.Outline() {
		s.Curve = append(s.Curve, claim.Point{float64(i), x})
	}
	return s
}

// Diff compares the replays' files, of which there is at least one, with the reference. Reruns only tell noise from a miss.
func (r *Reference) Diff(c claim.Claim, replays, reruns []*Regenerated) (d claim.Diff) {
	switch {
	case r.figure != nil:
		d = diffFigures(c, replays, reruns)
	case r.IsOpaque():
		d = r.diffFingerprints(replays)
	default:
		d = diffNumbers(c, alignments(replays), alignments(reruns))
	}
	d.File = replays[0].name
	return d
}

func alignments(files []*Regenerated) (list []*alignment) {
	for _, f := range files {
		list = append(list, f.alignment)
	}
	return list
}
