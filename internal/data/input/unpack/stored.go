package unpack

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"sluice/internal/data/codec"
	"sluice/internal/data/format"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

var errShortRead = errors.New("the store ended a read early")

// A StoredReader reads a range of a file's stored bytes. It fails if the range is short or its context ends.
type StoredReader struct {
	ctx             context.Context
	file            io.ReadCloser
	BytesRead, size int64
	verifiers       []*contenthash.Verifier
}

func (r *StoredReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.file.Read(p)
	for _, check := range r.verifiers {
		if _, err := check.Write(p[:n]); err != nil {
			return 0, err
		}
	}
	r.BytesRead += int64(n)
	if r.BytesRead < r.size && errors.Is(err, io.EOF) {
		err = errShortRead
	}
	return n, err
}

// OpenRange points Stored at the bytes from start up to end, or up to the file's Cutoff.
func (r *Reader) OpenRange(ctx context.Context, start, end int64) error {
	if err := r.closeRange(); err != nil {
		return err
	}
	files, err := stores.For(r.File.Location)
	if err != nil {
		return err
	}
	if cutoff := r.File.Reading.Cutoff; cutoff != nil {
		end = max(start, min(end, cutoff.Stored))
	}
	file, err := files.Open(ctx, r.File, start, end)
	r.Stored = StoredReader{ctx: ctx, file: file, size: min(end, r.File.Size) - start}
	for _, check := range r.Verifiers {
		if check.Range.Start == start {
			check.Restart()
			r.Stored.verifiers = append(r.Stored.verifiers, check)
		}
	}
	return err
}

func (r *Reader) closeRange() error {
	file := r.Stored.file
	r.Stored.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

// A storedAt reads the Reader's file at any offset. It reopens the file only to jump, because members are mostly consecutive
// and a remote store charges for each request.
type storedAt struct {
	ctx    context.Context
	of     *Reader
	buffer *bufio.Reader
	// offset is the buffer's position in the file, once isOpen is set.
	offset int64
	isOpen bool
}

func (s *storedAt) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= s.of.File.Size {
		return 0, io.EOF
	}
	if gap := offset - s.offset; !s.isOpen || gap < 0 || gap > int64(s.buffer.Size()) {
		if err := s.of.OpenRange(s.ctx, offset, s.of.File.Size); err != nil {
			return 0, err
		}
		s.buffer.Reset(&s.of.Stored)
	} else if _, err := s.buffer.Discard(int(gap)); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(s.buffer, p)
	s.offset, s.isOpen = offset+int64(n), true
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

// OpenPart sets Stream to the decompressed content of a range of the file. The range must hold whole members of the codec.
func (r *Reader) OpenPart(ctx context.Context, start, end int64) error {
	r.Codec, r.Stream, r.unpacked = CodecOf(r.File, r.settings), &r.Stored, 0
	if r.Codec != "" {
		r.Depth = 1
		decompressor := r.OuterDecompressor()
		decompressor.Reset(&r.Stored, r.Codec)
		r.Stream = &bombGuard{Reader: decompressor, of: r}
	}
	return r.OpenRange(ctx, start, end)
}

// OpenAtRestart sets Stream to the decompressed content of the file from a restart point on.
func (r *Reader) OpenAtRestart(ctx context.Context, at plan.Restart) error {
	err := r.OpenPart(ctx, at.Stored, r.File.Size)
	if err == nil {
		r.OuterDecompressor().Resume(&r.Stored, r.Codec, at)
	}
	return err
}

// OuterDecompressor returns the reader of a file's outermost layer of compression.
func (r *Reader) OuterDecompressor() *codec.Reader { return &r.layerAt(0).decompressor }

// RandomAccess returns the current stream for reading at any offset. Unless that is the stored file itself, the unread
// Stream is first copied to the scratch folder.
func (r *Reader) RandomAccess(ctx context.Context) (*io.SectionReader, error) {
	if r.Depth == 0 {
		files, _ := stores.For(r.File.Location) // Listing has validated the location.
		return storage.NewReaderAt(ctx, files, r.File), r.closeRange()
	}
	r.closeCopy()
	copied, size, err := copyToScratch(r.scratch, r.Stream)
	r.copied = copied
	return io.NewSectionReader(copied, 0, size), err
}

// LendResources fills in the memory and scratch space that a Decoder may use. If the current stream is a file on a
// server, it also lets the Decoder stream ranges of that file.
func (r *Reader) LendResources(ctx context.Context, piece *format.Piece) {
	piece.Memory, piece.Reserve = r.decoderMemory, r.memory.Grow
	piece.Scratch = func() (*os.File, error) { return createScratch(r.scratch) }
	if r.Depth == 0 && !stores.IsLocal(r.File.Location) {
		files, _ := stores.For(r.File.Location) // Listing has validated the location.
		piece.OpenRange = func(start, end int64) (io.ReadCloser, error) { return files.Open(ctx, r.File, start, end) }
	}
}

func (r *Reader) closeCopy() {
	if r.copied != nil {
		_ = r.copied.Close() // The copy is already unlinked, and nothing depends on its contents.
		r.copied = nil
	}
}
