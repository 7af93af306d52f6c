// Package codec compresses and decompresses, and recognises what a file holds from its first bytes.
package codec

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"sluice/internal/plan"
)

// All lists every codec.
func All() []plan.Codec { return []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zstd, plan.XZ, plan.Zlib} }

// Of gives the one among codecs whose suffix a file has, in either case, or none.
func Of(location string, codecs []plan.Codec) plan.Codec {
	for _, codec := range codecs {
		if strings.EqualFold(path.Ext(location), string(codec)) {
			return codec
		}
	}
	return ""
}

// NewWriter compresses into w, on the caller's goroutine. Closing it ends the stream, not w.
func NewWriter(w io.Writer, codec plan.Codec) (io.WriteCloser, error) {
	switch codec {
	case plan.Gzip:
		return gzip.NewWriter(w), nil
	case plan.Zlib:
		return zlib.NewWriter(w), nil
	case plan.Zstd:
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	case plan.Bzip2:
		return bzip2.NewWriter(w, &bzip2.WriterConfig{Level: bzip2.BestCompression})
	case plan.XZ:
		return xz.NewWriter(w)
	case plan.Snappy, plan.LZ4:
		return &blockWriter{dst: w, codec: codec}, nil
	default:
		return nil, fmt.Errorf("unknown compression %q", codec)
	}
}
