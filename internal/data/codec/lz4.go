package codec

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"strings"

	"github.com/pierrec/lz4/v4"
)

// lz4Stream opens a frame, the lz4 command's legacy format, or Hadoop's blocks.
func (r *Reader) lz4Stream(magic []byte) (io.Reader, error) {
	switch {
	case isSkippableFrame(magic):
		_, err := io.CopyN(io.Discard, r.stored, skippableHeaderBytes+int64(binary.LittleEndian.Uint32(magic[4:])))
		return strings.NewReader(""), err
	case bytes.HasPrefix(magic, []byte(lz4FrameMagic)):
		return r.lz4Frame()
	case bytes.HasPrefix(magic, []byte(lz4LegacyMagic)):
		return lz4.NewReader(r.stored), nil
	default:
		return r.hadoopBlocks()
	}
}

// lz4Frame opens a frame as the lz4 command writes it.
func (r *Reader) lz4Frame() (io.Reader, error) {
	const shortestHeader, flagsAt = 7, 4
	const dictionaryID, contentChecksum, contentSize, blockChecksums = 1 << 0, 1 << 2, 1 << 3, 1 << 4
	header, err := peek(r.stored, shortestHeader)
	if err != nil {
		return nil, err
	}
	flags := header[flagsAt]
	bytesIf := func(flag byte, n int) int { return n * int(min(flags&flag, 1)) }
	blocks := &frame{stored: r.stored, left: shortestHeader + bytesIf(contentSize, 8) + bytesIf(dictionaryID, 4)}
	blocks.nextBlock = func() (int, bool, error) {
		length, err := peek(r.stored, 4)
		if err != nil {
			return 0, false, err
		}
		if binary.LittleEndian.Uint32(length) == 0 {
			return 4 + bytesIf(contentChecksum, 4), true, nil
		}
		return 4 + int(binary.LittleEndian.Uint32(length)&math.MaxInt32) + bytesIf(blockChecksums, 4), false, nil
	}
	return lz4.NewReader(blocks), nil
}
