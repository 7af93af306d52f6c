package parquet

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"sluice/internal/data/format/columns"
	"sluice/internal/plan"
)

// A Request says what to read from a file, and with what resources.
type Request struct {
	// Name is the file's location. Folders in it such as year=2024 add columns.
	Name string
	File *io.SectionReader
	// OpenRange is set if each read of File is a request to a server. It streams the bytes from start up to end.
	OpenRange func(start, end int64) (io.ReadCloser, error)
	// Only the row groups that begin at an offset from Start up to End are read.
	Start, End int64
	// Columns, if set, makes each row a line of those fields with tabs between, instead of a JSON object.
	Columns []string
	// Coded, if set, may be given some of those rows in place of emit.
	Coded columns.CodedSink

	// Memory is the size that the buffers should stay within. Reserve is called with their total size if a single column
	// needs more, and may wait or refuse.
	Memory  int64
	Reserve func(bytes int64) error
	// Scratch returns a new temporary file, which Read closes.
	Scratch func() (*os.File, error)
}

var errRowTooLong = &Error{Problem: "has a row that is longer than the limit of 64 MiB", Remedy: "name fewer columns in columns"}

// Read calls emit with one or more rows at a time, as lines with LFs between, which are valid only during the call. It
// returns an *Error if the file is at fault, and any other error unchanged.
func Read(ctx context.Context, request Request, emit func(lines []byte) error) error {
	r := &reader{Request: request, source: source{file: request.File}}
	r.pool = bufferPool{allowance: int(request.Memory), reserve: func(bytes int64) error { return r.fail(request.Reserve(bytes)) }}
	defer r.closeScratch()
	return r.classify(r.read(ctx, func(line []byte) error {
		if err := emit(line); err != nil {
			return r.fail(err)
		}
		return nil
	}))
}

// A reader is the state of one call of Read.
type reader struct {
	Request
	*metadata
	source
	pool bufferPool

	fields         []field
	selectedLeaves int
	// failure is the first error of any column.
	failure error
	line    []byte
	batches []batch
	// downloads and spool are scratch files, created when they are first needed.
	downloads, spool *os.File
}

func (r *reader) read(ctx context.Context, emit func([]byte) error) (err error) {
	size := r.File.Size()
	if r.OpenRange != nil && size <= maxGapBytes { // One request fetches a small file, footer and all.
		whole := make([]byte, size)
		if _, err := r.ReadAt(whole, 0); err != nil {
			return err
		}
		r.file, r.OpenRange = bytes.NewReader(whole), nil
	}
	if r.metadata, err = readMetadata(&r.source, size); err != nil {
		return err
	}
	if len(r.Columns) == 0 {
		r.fields, err = r.selectRow()
	} else {
		r.fields, err = r.selectColumns()
	}
	if err != nil {
		return err
	}
	first, _ := slices.BinarySearch(r.offsets, r.Start)
	end, _ := slices.BinarySearch(r.offsets, r.End)
	for i, downloaded := first, first; i < end; i++ {
		if r.OpenRange != nil && i == downloaded {
			if downloaded, err = r.downloadRowGroups(i, end); err != nil {
				return err
			}
		}
		if err := r.readRowGroup(ctx, &r.rowGroups[i], emit); err != nil {
			return inRowGroup(i, err)
		}
	}
	return nil
}

// downloadRowGroups fetches the selected columns of one or more row groups, starting at index next. It returns the
// index after the last one fetched.
func (r *reader) downloadRowGroups(next, end int) (_ int, err error) {
	var ranges []byteRange
	for size := int64(0); next < end && size < downloadBytes; next++ {
		for _, f := range r.fields {
			if f.assembler == nil || r.rowGroups[next].Rows == 0 {
				continue
			}
			for _, column := range r.rowGroups[next].Columns[f.root.firstLeaf:f.root.endLeaf] {
				start := column.Chunk.start()
				ranges, size = append(ranges, byteRange{start, start + column.Chunk.StoredBytes}), size+column.Chunk.StoredBytes
			}
		}
	}
	if len(ranges) == 0 {
		return next, nil
	}
	if err := r.openScratch(&r.downloads); err != nil {
		return 0, err
	}
	return next, r.download(ranges, r.OpenRange, r.downloads)
}

// readRowGroup emits the rows of one row group.
//
// Each open column holds a page and a dictionary, so a wide table may not fit in memory. Fields are therefore opened
// from left to right. Whenever their buffers fill the allowance, those fields are read to the end, and their text is
// written to a scratch file, the spool. The last pass joins each row's text from the spool to the text of the fields
// that are still open.
func (r *reader) readRowGroup(ctx context.Context, group *rowGroup, emit func([]byte) error) error {
	if group.Rows == 0 {
		return nil
	}
	var spooled []*bufio.Reader
	var spoolSize int64
	first := 0
	for i, f := range r.fields {
		if f.assembler == nil {
			continue
		}
		// Keep a third of the allowance free, for later pages that are larger than the first.
		if 3*(r.pool.used-cap(r.cached)) > 2*r.pool.allowance && i > first {
			text, err := r.spoolFields(ctx, r.fields[first:i], group.Rows, spoolSize)
			if err != nil {
				return err
			}
			spooled, spoolSize, first = append(spooled, bufio.NewReaderSize(text, 16<<10)), spoolSize+text.Size(), i
		}
		for j := range f.leaves {
			f.leaves[j].open(&group.Columns[f.root.firstLeaf+j].Chunk)
		}
		if r.failure != nil {
			return r.failure
		}
	}
	if spooled == nil && canBatch(r.fields) {
		if err := r.emitBatched(ctx, r.fields, group.Rows, emit); err != nil {
			return err
		}
		return r.closeFields(r.fields)
	}
	return r.readFields(ctx, spooled, r.fields[first:], group.Rows, emit)
}

// readFields emits each row's spooled text followed by that of some open fields, and then closes those.
func (r *reader) readFields(ctx context.Context, spooled []*bufio.Reader, fields []field, rows int64, emit func([]byte) error) (err error) {
	line := r.line
	for row := range rows {
		if row%(1<<12) == 0 && ctx.Err() != nil {
			return r.fail(context.Cause(ctx))
		}
		line = line[:0]
		for _, text := range spooled {
			if line, err = appendSpooled(line, text); err != nil {
				return r.fail(err)
			}
		}
		for i := range fields {
			line = fields[i].append(line)
			if len(line) > plan.MaxRecordBytes {
				return errRowTooLong
			}
		}
		if r.failure != nil {
			return r.failure
		}
		if err := emit(line); err != nil {
			return err
		}
	}
	r.line = line
	return r.closeFields(fields)
}

// closeFields closes fields whose rows have all been read.
func (r *reader) closeFields(fields []field) error {
	for _, f := range fields {
		for i := 0; f.assembler != nil && i < len(f.leaves); i++ {
			if c := &f.leaves[i]; c.definition != ended {
				c.fail(errors.New("it has more rows than the footer says"))
			}
			f.leaves[i].close()
		}
	}
	return r.failure
}

// spoolFields writes the text of some open fields at an offset of the spool, each row after its length.
func (r *reader) spoolFields(ctx context.Context, fields []field, rows, offset int64) (*io.SectionReader, error) {
	if err := r.openScratch(&r.spool); err != nil {
		return nil, err
	}
	w, size := bufio.NewWriterSize(io.NewOffsetWriter(r.spool, offset), 64<<10), int64(0)
	var length [binary.MaxVarintLen64]byte
	err := r.readFields(ctx, nil, fields, rows, func(text []byte) error {
		n, _ := w.Write(binary.AppendUvarint(length[:0], uint64(len(text)))) // The writer keeps its error, so the next Write reports it.
		_, err := w.Write(text)
		size += int64(n + len(text))
		return r.fail(err)
	})
	return io.NewSectionReader(r.spool, offset, size), cmp.Or(err, r.fail(w.Flush()))
}

func appendSpooled(line []byte, spool *bufio.Reader) ([]byte, error) {
	n, err := binary.ReadUvarint(spool)
	if err != nil {
		return line, err
	}
	start := len(line)
	line = slices.Grow(line, int(n))[:start+int(n)]
	_, err = io.ReadFull(spool, line[start:])
	return line, err
}

func (r *reader) openScratch(file **os.File) (err error) {
	if *file == nil {
		*file, err = r.Scratch()
	}
	return r.fail(err)
}

func (r *reader) closeScratch() {
	for _, file := range []*os.File{r.downloads, r.spool} {
		if file != nil {
			_ = file.Close() // The file will not be read again.
		}
	}
}
