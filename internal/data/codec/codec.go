// Package codec compresses and decompresses files, and detects a file's type from its first bytes. Archives are left to
// input/unpack.
//
// To read, call Identify, then Reader.Reset and Read; to write, call NewWriter. To add a codec, give it a file like gzip.go,
// a plan.Codec, a line in the codecs table, a magic number in identify.go and its suffix in input/filename. Side inputs
// need it in input.SideCodecs, job files in jobfile's inputCodecs and outputCodecs, and Streaming in hadoop/sink.go.
package codec

import (
	"fmt"
	"io"
	"path"
	"strings"

	"sluice/internal/plan"
)

// All returns the codecs that are recognised by a file's suffix.
func All() []plan.Codec { return []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zstd, plan.XZ, plan.Zlib} }

// Of returns the candidate whose suffix a file has, ignoring case, or "".
func Of(location string, candidates []plan.Codec) plan.Codec {
	for _, codec := range candidates {
		if strings.EqualFold(path.Ext(location), string(codec)) {
			return codec
		}
	}
	return ""
}

// An implementation says how one codec is written, read and split.
type implementation struct {
	// newWriter is nil for a codec that is only read.
	newWriter func(w io.Writer) (io.WriteCloser, error)
	// open returns a decoder for the next member of r's file, whose first few bytes are magic. The decoder reads r.stored,
	// and must not consume anything after the member.
	open func(r *Reader, magic []byte) (io.Reader, error)
	// newRangeReader is nil for a codec that cannot be split.
	newRangeReader func(source io.Reader, start, end int64) RangeReader
}

// codecs is the table of codecs. Identify must also be able to recognise each one's files.
var codecs = map[plan.Codec]implementation{
	plan.Gzip:   {newWriter: newGzipWriter, open: (*Reader).gzipMember},
	plan.Zlib:   {newWriter: newZlibWriter, open: (*Reader).zlibStream},
	plan.Bzip2:  {newWriter: newBzip2Writer, open: (*Reader).bzip2Streams, newRangeReader: newBzip2Reader},
	plan.Zstd:   {newWriter: newZstdWriter, open: (*Reader).zstdFrame},
	plan.XZ:     {newWriter: newXZWriter, open: (*Reader).xzStream},
	plan.LZMA:   {open: (*Reader).lzmaStream},
	plan.LZ4:    {newWriter: hadoopWriterFor(plan.LZ4), open: (*Reader).lz4Stream},
	plan.Snappy: {newWriter: hadoopWriterFor(plan.Snappy), open: (*Reader).snappyStream},
}

// NewWriter returns a writer that compresses into w, on the caller's goroutine. Closing it does not close w.
func NewWriter(w io.Writer, codec plan.Codec) (io.WriteCloser, error) {
	if newWriter := codecs[codec].newWriter; newWriter != nil {
		return newWriter(w)
	}
	return nil, fmt.Errorf("unknown compression %q", codec)
}

// A RangeReader decompresses a file from the first block that starts within a range of stored bytes to the end of the
// file, so that its caller can finish a record that runs past the range. It is empty if no block starts in the range.
type RangeReader interface {
	io.Reader
	// Boundary is the uncompressed size of the range's own blocks. It is math.MaxInt64 until Read has reached a later block.
	Boundary() int64
}

// Splittable reports whether a codec has a RangeReader, so that its files can be split at any offset.
func Splittable(codec plan.Codec) bool { return codecs[codec].newRangeReader != nil }

// NewRangeReader reads the range from start up to end with a Splittable codec. The source reads the file from start on.
func NewRangeReader(codec plan.Codec, source io.Reader, start, end int64) RangeReader {
	return codecs[codec].newRangeReader(source, start, end)
}
