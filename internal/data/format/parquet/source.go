package parquet

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
)

const (
	// readAheadBytes lets one read serve a page's header and the small pages after it.
	readAheadBytes = 64 << 10
	// maxGapBytes is the largest gap between two wanted ranges of a remote file that is faster to download than to
	// skip with a second request.
	maxGapBytes = 1 << 20
	// downloadBytes is how much of a remote file's row groups is copied to scratch space at a time.
	downloadBytes = 256 << 20
)

// A source reads the stored bytes of a file, or of the parts of it that were downloaded.
type source struct {
	// Offset 0 of file is offset base of the Parquet file.
	file io.ReaderAt
	base int64
	// cached holds the bytes from offset cachedAt on.
	cached   []byte
	cachedAt int64
	// external is the first failure that is not the fault of the file's contents, such as a lost connection.
	external error
}

// fail records an error, if there is one, as external.
func (s *source) fail(err error) error {
	s.external = cmp.Or(s.external, err)
	return err
}

// classify chooses the error to report. A recorded external failure comes first, since decoders report those as bad
// data. Any other error becomes an Error.
func (s *source) classify(err error) error {
	if err == nil || s.external != nil {
		return s.external
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Problem: "is a damaged Parquet file: " + err.Error(), Remedy: damageRemedy}
}

// ReadAt implements io.ReaderAt for ranges that are within the file.
func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset-s.base)
	if n == len(p) {
		return n, nil
	}
	return n, s.fail(err)
}

// bytes returns n bytes, which are valid until the next call. It may read ahead as far as limit.
func (s *source) bytes(pool *bufferPool, offset int64, n int, limit int64) ([]byte, error) {
	if offset < s.cachedAt || offset+int64(n) > s.cachedAt+int64(len(s.cached)) {
		if err := pool.resize(&s.cached, max(n, int(min(readAheadBytes, limit-offset)))); err != nil {
			return nil, err
		}
		s.cachedAt = offset
		if _, err := s.ReadAt(s.cached, offset); err != nil {
			return nil, err
		}
	}
	return s.cached[offset-s.cachedAt:][:n], nil
}

type byteRange struct{ start, end int64 }

// download copies ranges of a remote file into a sparse scratch file, with one request for those that lie close
// together, and reads from that copy afterwards.
func (s *source) download(ranges []byteRange, open func(start, end int64) (io.ReadCloser, error), scratch *os.File) error {
	slices.SortFunc(ranges, func(a, b byteRange) int { return cmp.Compare(a.start, b.start) })
	s.file, s.base, s.cached = scratch, ranges[0].start, s.cached[:0]
	if err := scratch.Truncate(0); err != nil {
		return s.fail(err)
	}
	for len(ranges) > 0 {
		joined := ranges[0]
		for ; len(ranges) > 0 && ranges[0].start <= joined.end+maxGapBytes; ranges = ranges[1:] {
			joined.end = max(joined.end, ranges[0].end)
		}
		body, err := open(joined.start, joined.end)
		if err != nil {
			return s.fail(err)
		}
		_, err = io.Copy(io.NewOffsetWriter(scratch, joined.start-s.base), body)
		if err := cmp.Or(body.Close(), err); err != nil {
			return s.fail(err)
		}
	}
	return nil
}
