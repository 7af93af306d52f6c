package warc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
)

// readBytes is the size of a read during planning. On a remote store each read is a request.
const readBytes = 256 << 10

// PlainStarts returns the offset of the first record at or after each target in an uncompressed file. It follows the
// Content-Length of every record, because a block may itself hold a WARC file. It stops at damage, which the task that reads that
// piece then reports.
func PlainStarts(ctx context.Context, file *io.SectionReader, targets []int64) (starts []int64, err error) {
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, file.Size()), 4*readBytes)
	r := &Reader{in: in}
	for len(targets) > 0 && ctx.Err() == nil {
		length, err := r.readHeader()
		if _, damaged := errors.AsType[DamageError](err); damaged || errors.Is(err, io.EOF) || length > file.Size()-r.offset {
			break
		} else if err != nil {
			return nil, err
		}
		if r.start >= targets[0] {
			starts, targets = append(starts, r.start), after(targets, r.start)
		}
		r.offset += length
		if length <= int64(in.Buffered()) {
			_, _ = in.Discard(int(length)) // The bytes are buffered.
		} else {
			in.Reset(io.NewSectionReader(file, r.offset, file.Size()-r.offset))
		}
	}
	return starts, ctx.Err()
}

func after(targets []int64, offset int64) []int64 {
	for len(targets) > 0 && targets[0] <= offset {
		targets = targets[1:]
	}
	return targets
}

// GzipStarts returns the offset of the first record at or after each target in a file with a gzip member for each
// record. It reads only a little near each target, and returns nothing for a file that is one member.
//
// A member is found by its first bytes. But a crawl may contain a .warc.gz file, and since deflate stores
// incompressible data verbatim, that inner file's members can be mistaken for real ones. Deflate interrupts verbatim
// data with a header at least every 65,535 bytes, which breaks an inner member's checksum. So a start is real if valid
// members follow it for longer than that, or up to the file's end.
func GzipStarts(ctx context.Context, file *io.SectionReader, targets []int64) (starts []int64, err error) {
	// searchBytes bounds the search from one target. It is above the size of nearly all records.
	const searchBytes = 4 << 20
	magic := []byte{0x1f, 0x8b, 8}
	window, verifier := make([]byte, readBytes), memberVerifier{file: file, in: bufio.NewReaderSize(nil, readBytes)}
	for at := int64(0); len(targets) > 0 && ctx.Err() == nil; {
		if at = max(at, targets[0]); at >= file.Size() {
			break
		}
		n, err := file.ReadAt(window, at)
		if err != nil && err != io.EOF { //nolint:errorlint // A wrapped io.EOF is a failure, and must not be tried forever.
			return nil, err
		}
		found := bytes.Index(window[:n], magic)
		if found < 0 {
			at += int64(max(1, n-len(magic)+1))
			targets = after(targets, at-searchBytes)
			continue
		}
		chain, last, err := verifier.chain(at + int64(found))
		if err != nil {
			return nil, err
		}
		at = last + 1
		for _, start := range chain {
			if len(targets) > 0 && start >= targets[0] {
				starts, targets = append(starts, start), after(targets, start)
			}
		}
	}
	return starts, ctx.Err()
}

type memberVerifier struct {
	file   *io.SectionReader
	in     *bufio.Reader
	member gzip.Reader
}

// chain returns the starts of the records in the gzip members that follow one another from offset, or nil if offset is
// not the start of a real member. last is the latest offset that was tried, after which the search should continue.
func (v *memberVerifier) chain(offset int64) (starts []int64, last int64, err error) {
	source := &trackingReader{Reader: io.NewSectionReader(v.file, offset, v.file.Size()-offset)}
	v.in.Reset(source)
	for at := offset; at-offset <= math.MaxUint16 && at < v.file.Size(); at = offset + source.count - int64(v.in.Buffered()) {
		last = at
		// The decompressor reads no further than its member, because v.in is an io.ByteReader.
		if v.member.Reset(v.in) != nil {
			return nil, last, source.err
		}
		v.member.Multistream(false)
		head, err := io.ReadAll(io.LimitReader(&v.member, int64(len(versionPrefix))))
		if err == nil {
			_, err = io.Copy(io.Discard, struct{ io.Reader }{&v.member})
		}
		if err != nil {
			return nil, last, source.err
		}
		if string(head) == versionPrefix {
			starts = append(starts, at)
		}
	}
	return starts, last, nil
}

// A trackingReader counts the bytes read, and records a read error so that it can be distinguished from the
// decompressor's errors.
type trackingReader struct {
	io.Reader
	count int64
	err   error
}

func (r *trackingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	if err != io.EOF {
		r.err = err
	}
	return n, err
}
