package codec

import (
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

func newGzipWriter(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }

func (r *Reader) gzipMember(magic []byte) (io.Reader, error) {
	if magic[0] != gzipMagic[0] {
		return nil, gzip.ErrHeader // Stray bytes after a member are not gzip data. The library would report them as a truncated header.
	}
	err := r.gzip.Reset(r.stored)
	if err == nil && len(r.Marks) < len(r.Cuts) {
		return newMarkingBlocks(r), nil
	}
	r.gzip.Multistream(false)
	return &r.gzip, err
}

func newZlibWriter(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }

func (r *Reader) zlibStream([]byte) (io.Reader, error) { return zlib.NewReader(r.stored) }
