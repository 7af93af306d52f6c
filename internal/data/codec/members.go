package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"sluice/internal/plan"
)

// Some files are many small members, each of which can be decompressed alone: those of bgzip, pzstd and seekable zstd. A
// member is found by its magic number, and confirmed by following its stored lengths to the next one, so such a file is
// split with no pass over it.

// A memberSyntax says how to find a codec's members without decompressing them.
type memberSyntax struct {
	magic string
	// skip reads past one member, and reports whether it is well formed.
	skip func(stored *bufio.Reader) bool
}

// bgzipMagic is a gzip header that has extra fields.
const bgzipMagic = gzipMagic + "\x08\x04"

var memberSyntaxes = map[plan.Codec]memberSyntax{
	plan.Gzip: {bgzipMagic, skipBgzipBlock},
	plan.Zstd: {zstdMagic, skipZstdFrame},
}

// skipBgzipBlock reads the length from the header's "BC" field (SAM specification, section 4.1).
func skipBgzipBlock(stored *bufio.Reader) bool {
	const fieldAt, lengthAt = 12, 16
	header, err := stored.Peek(lengthAt + 2)
	if err != nil || !bytes.HasPrefix(header, []byte(bgzipMagic)) || string(header[fieldAt:lengthAt]) != "BC\x02\x00" {
		return false
	}
	_, err = stored.Discard(int(binary.LittleEndian.Uint16(header[lengthAt:])) + 1)
	return err == nil
}

func skipZstdFrame(stored *bufio.Reader) bool {
	var header zstd.Header
	head, _ := stored.Peek(zstd.HeaderMaxSize) // Decode reports a header that is too short.
	if header.Decode(head) != nil {
		return false
	}
	_, err := stored.Discard(header.HeaderSize + int(header.SkippableSize))
	for last := header.Skippable; !last && err == nil; {
		var size int
		size, last, err = zstdBlock(stored, header.HasCheckSum)
		if err == nil {
			_, err = stored.Discard(size)
		}
	}
	return err == nil
}

// MemberStarts returns the start of a member at or after each cut, or nil if the file's members are not small enough to
// have one between all the cuts. The last cut may have none after it.
func MemberStarts(codec plan.Codec, file *io.SectionReader, cuts []int64) (starts []int64, err error) {
	// A larger member is not looked for, so that a file of one member is quickly given up.
	const maxMemberBytes, readBytes = 16 << 20, 128 << 10
	f := memberFinder{memberSyntax: memberSyntaxes[codec], file: file, stored: bufio.NewReaderSize(nil, readBytes), window: make([]byte, readBytes)}
	if f.skip == nil || len(cuts) == 0 || !f.startsMembers(0, min(2*cuts[0], 2*maxMemberBytes)) {
		return nil, f.source.err
	}
	for i, cut := range cuts {
		end := file.Size()
		if i+1 < len(cuts) {
			end = cuts[i+1]
		}
		start, found := f.find(cut, min(end, cut+maxMemberBytes), 2*maxMemberBytes)
		if found {
			starts = append(starts, start)
		} else if end < file.Size() {
			return nil, f.source.err
		}
	}
	return starts, f.source.err
}

// A memberFinder keeps any read error in source.
type memberFinder struct {
	memberSyntax
	file   *io.SectionReader
	source source
	stored *bufio.Reader
	window []byte
}

// find returns the first start of a member from one offset up to another.
func (f *memberFinder) find(from, to, within int64) (start int64, found bool) {
	for ; from < to && f.source.err == nil; from += int64(len(f.window) - len(f.magic) + 1) {
		f.source.Reader = io.NewSectionReader(f.file, from, to-from)
		n, _ := io.ReadFull(&f.source, f.window)
		for at := 0; ; at++ {
			skip := bytes.Index(f.window[at:n], []byte(f.magic))
			if skip < 0 {
				break
			}
			at += skip
			if f.startsMembers(from+int64(at), within) {
				return from + int64(at), true
			}
		}
	}
	return 0, false
}

// startsMembers reports whether two members, or the file's last one, lie within some bytes from an offset.
func (f *memberFinder) startsMembers(at, within int64) bool {
	f.source.Reader = io.NewSectionReader(f.file, at, within)
	f.stored.Reset(&f.source)
	if !f.skip(f.stored) {
		return false
	}
	_, err := f.stored.Peek(1)
	return errors.Is(err, io.EOF) && at+within >= f.file.Size() || f.skip(f.stored)
}

var errFalseMember = errors.New("a member seemed to start inside another")

// ResetRange is Reset for a range between two MemberStarts, or up to the file's end. It makes r a RangeReader.
func (r *Reader) ResetRange(file io.Reader, codec plan.Codec, start, end int64) {
	r.Reset(file, codec)
	r.source.offset, r.rangeEnd = start, end
}

// Boundary implements RangeReader.
func (r *Reader) Boundary() int64 { return r.boundary }

// checkRangeEnd sets the boundary if the range ends here, between two members. It fails if the end has been passed, since
// the next range would then be misread.
func (r *Reader) checkRangeEnd() error {
	switch {
	case r.position() < r.rangeEnd || r.boundary <= r.produced:
		return nil
	case r.position() > r.rangeEnd:
		return errFalseMember
	default:
		r.boundary = r.produced
		return nil
	}
}
