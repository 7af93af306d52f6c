package codec

import (
	"bufio"
	"io"

	"sluice/internal/plan"
)

// A large zstd frame can be decompressed only from its start. But its blocks can still be shared out by their stored
// offsets, as bzip2's are, with no pass to decompress them: each reader drops the text of the blocks before its range.

// FrameStarts returns, for each cut, the start of a zstd frame at or before it: the last one that the frames' stored
// lengths lead to. The file need not go on past the last cut.
func FrameStarts(file io.Reader, cuts []int64) (starts []int64, err error) {
	const readBytes = 256 << 10
	from := source{Reader: file}
	stored := bufio.NewReaderSize(&from, readBytes)
	position := func() int64 { return from.offset - int64(stored.Buffered()) }
	for start := int64(0); len(starts) < len(cuts); {
		if magic, _ := stored.Peek(len(zstdMagic)); string(magic) == zstdMagic {
			start = position()
		}
		isWhole := skipZstdFrame(stored)
		for len(starts) < len(cuts) && (!isWhole || cuts[len(starts)] < position()) {
			starts = append(starts, start)
		}
	}
	return starts, from.err
}

// ResetBlocks is Reset for the zstd blocks that start within a range. The file is read from a frame's start, at or before
// that range. It makes r a RangeReader.
func (r *Reader) ResetBlocks(file io.Reader, frameStart, start, end int64) {
	r.Reset(file, plan.Zstd)
	r.source.offset, r.blocks, r.dropping = frameStart, &plan.Extent{Start: start, End: end}, start > 0
}

// enterBlock is called before each zstd block. The decoder asks for a block only in a Read that has no text to return yet,
// so produced is exactly the text of the blocks before it.
func (r *Reader) enterBlock() {
	if r.blocks == nil {
		return
	}
	if r.dropping && r.position() >= r.blocks.Start {
		r.dropping, r.dropped = false, r.produced
	}
	if r.position() >= r.blocks.End {
		r.boundary, r.blocks = r.produced-r.dropped, nil
	}
}
