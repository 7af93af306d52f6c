package format

import (
	"context"
	"io"
	"os"

	"sluice/internal/data/format/columns"
	"sluice/internal/plan"
)

// A Decoder reads a format that is not lines of text, and turns each record into one line. It must be safe for concurrent
// use. To fail a job without retries, it returns an Errorf that locates the problem in the file.
type Decoder interface {
	// Boundaries moves each target offset to a nearby one at which a piece can start, and returns those in ascending order. It
	// may return fewer, or none. The file is as stored: compressed with codec, unless that is empty. Archives are not passed.
	Boundaries(ctx context.Context, name string, file *io.SectionReader, codec plan.Codec, targets []int64) ([]int64, error)
	// Decode calls emit with the lines of one or more records at a time, which have LFs between them and which emit does not
	// keep. It returns any error from emit or from reading unchanged, or wrapped with %w. It must call emit on the caller's
	// goroutine.
	Decode(ctx context.Context, piece Piece, emit func(lines []byte) error) error
}

// A Piece is what a Decoder reads: a whole file, an archive's member, or the part of a file between two Boundaries.
type Piece struct {
	Name     string
	Settings plan.Format
	// Start and End are stored offsets from Boundaries. Start is 0 at the start of a file, and End is math.MaxInt64 at its end.
	Start, End int64
	// Call one of these, once. Stream returns the piece's own bytes, decompressed. File returns the whole file for random
	// access, after copying it to scratch space if it is compressed or in an archive.
	Stream func() (io.Reader, error)
	File   func() (*io.SectionReader, error)
	// OpenRange is set if each read of File is a request to a server. It streams the bytes from start up to end.
	OpenRange func(start, end int64) (io.ReadCloser, error)
	// Coded, if set, may be given rows in place of emit.
	Coded columns.CodedSink

	// Memory is the size that a Decoder's buffers should stay within. If they cannot, it calls Reserve with their total size,
	// which may wait or refuse.
	Memory  int64
	Reserve func(bytes int64) error
	// Scratch returns a new temporary file that has no name. The Decoder must close it.
	Scratch func() (*os.File, error)
}
