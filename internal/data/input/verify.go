package input

import (
	"cmp"
	"context"
	"io"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// Verify fails if a file that planning hashed no longer has those bytes. It is for files that a
// command opens itself; what this package reads is checked as it is read.
func Verify(ctx context.Context, files ...plan.File) error {
	for _, file := range files {
		if check := checkOfWhole(file); check != nil {
			if err := check.hashAgain(ctx); err != nil {
				return classify(file, err)
			}
		}
	}
	return nil
}

// A rangeCheck compares the bytes that are read from the start of a range with its hash.
type rangeCheck struct {
	file plan.File
	want plan.HashedRange
	// offset is how far the range has been read, and passed is set once all of it has matched.
	offset int64
	passed bool
	block  xxh3.Hasher
	hashes []byte
}

// checkOfWhole is nil for a file without a hash.
func checkOfWhole(file plan.File) *rangeCheck {
	if file.Hash == "" {
		return nil
	}
	return &rangeCheck{file: file, want: plan.HashedRange{End: file.Size, Hash: file.Hash}}
}

func checksOf(piece plan.Piece) []*rangeCheck {
	switch {
	case piece.File.Hash == "":
		return nil
	case piece.Hashes == nil:
		return []*rangeCheck{checkOfWhole(piece.File)}
	case piece.Hashes.Preamble.Hash == "":
		return []*rangeCheck{{file: piece.File, want: piece.Hashes.Own}}
	default:
		return []*rangeCheck{{file: piece.File, want: piece.Hashes.Own}, {file: piece.File, want: piece.Hashes.Preamble}}
	}
}

func (c *rangeCheck) restart() {
	c.offset, c.passed, c.hashes = c.want.Start, false, c.hashes[:0]
	c.block.Reset()
}

// Write takes the next bytes, which may go beyond the range.
func (c *rangeCheck) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && c.offset < c.want.End; {
		blockEnd := min(c.offset-c.offset%storage.HashBlockBytes+storage.HashBlockBytes, c.want.End)
		n, _ := c.block.Write(rest[:min(int64(len(rest)), blockEnd-c.offset)])
		rest, c.offset = rest[n:], c.offset+int64(n)
		if c.offset == blockEnd {
			hash := c.block.Sum128().Bytes()
			c.hashes = append(c.hashes, hash[:]...)
			c.block.Reset()
		}
		if c.offset == c.want.End {
			c.passed = hashOfBlocks(c.hashes) == c.want.Hash
			if !c.passed {
				return 0, edited(c.file)
			}
		}
	}
	return len(p), nil
}

func (c *rangeCheck) hashAgain(ctx context.Context) error {
	hasher, _ := hasherOf(c.file) // It has hashed the file before.
	hashes, err := hasher.HashBlocks(ctx, c.file, c.want.Start, c.want.End)
	if err == nil && hashOfBlocks(hashes) != c.want.Hash {
		return edited(c.file)
	}
	return err
}

// checked adds a file's check, if it has one, to a writer that will be given all of its bytes.
func checked(w io.Writer, file plan.File) io.Writer {
	if check := checkOfWhole(file); check != nil {
		return io.MultiWriter(w, check)
	}
	return w
}

// withPiece is with for the feeder's piece, and fails if that is not what planning hashed. A range
// that was not read in one pass to its end, as when a mapper stops reading, is hashed afterwards.
func (f *feeder) withPiece(ctx context.Context, use func() error) error {
	f.checks = checksOf(f.piece)
	return f.with(f.piece.File, func() error {
		err := use()
		for _, check := range f.checks {
			if check.passed || ctx.Err() != nil || f.isCheckedByFormat(ctx) {
				continue
			}
			if changed := check.hashAgain(ctx); changed != nil {
				return cmp.Or(ctx.Err(), changed)
			}
		}
		return err
	})
}

// isCheckedByFormat spares each piece of a large zip or bzip2 file the hashing of all of it. An
// edit that moves no time would fail the checksum of its member or block.
func (f *feeder) isCheckedByFormat(ctx context.Context) bool {
	packing := packingOf(f.piece.File, f.declared)
	files, _ := stores.For(f.piece.File.Location)
	isPartial := f.piece.End-f.piece.Start < f.piece.File.Size
	return (packing == plan.Zip || packing == plan.Bzip2) && isPartial && storage.IsUnmodified(ctx, files, f.piece.File)
}
