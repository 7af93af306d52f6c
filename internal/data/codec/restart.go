package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"sluice/internal/plan"
)

// Gzip and zstd data refers back to earlier text, so it cannot be decompressed from just any offset. One pass over a file
// can record restart points, as zlib's zran example does: the start of a member, or the end of any block of a gzip member
// together with the 32 KiB of text before it. A zstd frame has no restart point but its start, because its window may be
// gigabytes. A reader that starts further on must decompress up to there, which zstd does quickly.

// HasRestarts reports whether a Reader records Marks in files of this codec.
func HasRestarts(codec plan.Codec) bool { return codec == plan.Gzip || codec == plan.Zstd }

// A Mark is where a Reader passed one of its Cuts.
type Mark struct {
	// Text is the offset in the decompressed text, and Restart is the latest restart point up to there.
	Text    int64
	Restart plan.Restart
}

// Resume is Reset for a file that is read from a restart point on.
func (r *Reader) Resume(file io.Reader, codec plan.Codec, at plan.Restart) {
	r.Reset(file, codec)
	r.source.offset, r.produced = at.Stored, at.Text
	if at.Window != nil {
		resume := flate.WithResumeFrom(flate.InflateCheckpoint{BitOffset: at.Bit, Window: at.Window})
		r.member = &gzipBlocks{of: r, blocks: flate.NewReaderOpts(r.stored, resume), checksum: at.Checksum, size: at.MemberBytes}
	}
}

// position is the stored offset up to which the decoders have read.
func (r *Reader) position() int64 { return r.source.offset - int64(r.stored.Buffered()) }

// isCutDue reports whether a cut that has no Mark yet lies at or before a stored offset.
func (r *Reader) isCutDue(stored int64) bool {
	return len(r.Marks) < len(r.Cuts) && r.Cuts[len(r.Marks)] <= stored
}

// restartSearchBytes is how far past a cut a Mark waits for a restart point. Some programs write a whole gzip file as one block.
var restartSearchBytes = map[plan.Codec]int64{plan.Gzip: 256 << 10}

// mark records a Mark for each cut that is due.
func (r *Reader) mark(stored int64) {
	for r.isCutDue(stored) {
		r.Marks = append(r.Marks, Mark{r.produced, r.restart})
	}
}

// gzipBlocks reads the deflate blocks and the trailer of a gzip member (RFC 1952). Unlike the library's reader, it can start
// at any block, and record restart points.
type gzipBlocks struct {
	of     *Reader
	blocks io.Reader
	// checksum and size cover the member's text so far, as its trailer does the whole.
	checksum, size uint32
	// pending is a restart point whose text has not all been read yet, so that its checksum is not known.
	pending *plan.Restart
}

// newMarkingBlocks returns a reader for the member whose header r has just read.
func newMarkingBlocks(r *Reader) *gzipBlocks {
	g := &gzipBlocks{of: r}
	stored, text := r.position(), r.produced
	g.blocks = flate.NewReaderOpts(r.stored, flate.WithPartialBlock(), flate.WithEobCallback(func(end flate.InflateCheckpoint) {
		if at := stored + end.CompressedOffset; !end.Final && len(end.Window) > 0 && r.isCutDue(at) {
			g.pending = &plan.Restart{Stored: at, Text: text + end.UncompressedOffset, Bit: end.BitOffset, Window: bytes.Clone(end.Window)}
		}
	}))
	return g
}

func (g *gzipBlocks) Read(p []byte) (int, error) {
	if at := g.pending; at != nil && at.Text <= g.of.produced {
		if at.Text == g.of.produced { // An empty block ends in the call that goes on to return later text. It is passed over.
			at.Checksum, at.MemberBytes = g.checksum, g.size
			g.of.restart = *at
			g.of.mark(at.Stored)
		}
		g.pending = nil
	}
	n, err := g.blocks.Read(p)
	g.checksum, g.size = crc32.Update(g.checksum, crc32.IEEETable, p[:n]), g.size+uint32(n)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	var trailer [8]byte
	if _, err := io.ReadFull(g.of.stored, trailer[:]); err != nil {
		return n, notEOF(err)
	}
	if binary.LittleEndian.Uint32(trailer[:]) != g.checksum || binary.LittleEndian.Uint32(trailer[4:]) != g.size {
		return n, gzip.ErrChecksum
	}
	return n, io.EOF
}
