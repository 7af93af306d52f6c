package input

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/codec"
	"sluice/internal/plan"
)

// An entry is one name in an archive.
type entry struct {
	name string
	size int64
	// open is nil for a folder, a symbolic link or a device, which hold no data of their own.
	open func() (stream, error)
}

// An openArchive is a zip or a tar that is being read.
type openArchive struct {
	// next gives each entry in turn, and then io.EOF.
	next func() (entry, error)
	// name is the archive's own path, if it is a member of another.
	name string
	// index is that of the current entry, from 1.
	index int
	names map[xxh3.Uint128]bool
	// copied is set if the archive is read from a temporary file.
	copied *os.File
}

func (a *openArchive) pathOf(e entry) string { return path.Join(a.name, path.Clean("/" + e.name)[1:]) }

func (a *openArchive) isFirstNamed(name string) bool {
	hash := xxh3.HashString128(name)
	isFirst := !a.names[hash]
	a.names[hash] = true
	return isFirst
}

func (r *reader) openArchive(ctx context.Context, packing plan.Codec, s stream) (err error) {
	if r.leftOut == nil {
		r.leftOut = MemberFilter(r.format.Exclude)
	}
	open := &openArchive{name: r.member, names: map[xxh3.Uint128]bool{}}
	r.archives, r.isArchive = append(r.archives, open), true
	if packing == plan.Tar {
		open.next = r.tarEntries(s)
		return nil
	}
	var file io.ReaderAt = &storedAt{ctx: ctx, of: r, buffer: r.layerAt(0).head}
	size := r.file.Size
	if s.depth > 0 { // A zip is read from its end, which a stream cannot be.
		if open.copied, size, err = copyToScratch(r.scratch, s); err != nil {
			return err
		}
		file = open.copied
	}
	open.next, err = r.zipEntries(file, size, s)
	return err
}

func copyToScratch(folder string, content io.Reader) (file *os.File, size int64, err error) {
	if file, err = os.CreateTemp(folder, "zip-"); err != nil {
		return nil, 0, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return file, 0, err
	}
	size, err = io.Copy(file, content)
	return file, size, err
}

// damagedArchive marks a library's complaint about an archive, and passes any other error on.
func damagedArchive(err error) error {
	_, badDeflate := errors.AsType[flate.CorruptInputError](err)
	for _, known := range []error{io.ErrUnexpectedEOF, tar.ErrHeader, tar.ErrFieldTooLong, zip.ErrFormat, zip.ErrChecksum} {
		if (badDeflate || errors.Is(err, known)) && !errors.Is(err, codec.ErrDamaged) {
			return fmt.Errorf("%w archive: %w", codec.ErrDamaged, err)
		}
	}
	return err
}

type memberReader struct{ io.Reader }

func (m memberReader) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	return n, damagedArchive(err)
}

type countingReader struct {
	*bufio.Reader
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}

// tarEntries reads to the stream's end, so that its checksum counts and tars joined with cat are all read.
func (r *reader) tarEntries(s stream) func() (entry, error) {
	const blockBytes = 512
	source := &countingReader{Reader: r.layerAt(s.depth).head}
	members := tar.NewReader(source)
	content := &meter{Reader: memberReader{members}, of: r} // A sparse member can be any size.
	return func() (entry, error) {
		if _, err := io.Copy(io.Discard, content); err != nil {
			return entry{}, err
		}
		dataEnd := ceilDiv(source.count, blockBytes) * blockBytes
		header, err := members.Next()
		if errors.Is(err, io.EOF) && source.count <= dataEnd {
			err = io.ErrUnexpectedEOF // The library takes a tar that lacks its end marker for whole.
		}
		if errors.Is(err, io.EOF) {
			if err := skipZeros(source.Reader); err != nil {
				return entry{}, err
			}
			members = tar.NewReader(source)
			content.Reader = memberReader{members}
			header, err = members.Next()
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // Nothing is written under a member's name.
			return entry{}, damagedArchive(err)
		}
		e := entry{name: header.Name, size: header.Size}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			e.open = func() (stream, error) { return stream{content, s.depth + 1, s.compressions}, nil }
		case tar.TypeLink:
			e.open = func() (stream, error) {
				return stream{}, r.stop("make the archive with tar --hard-dereference, or leave the link out with "+r.excludeLine(),
					"is a hard link to %q, and has no data of its own", header.Linkname)
			}
		}
		return e, nil
	}
}

// skipZeros returns io.EOF if nothing else follows.
func skipZeros(source *bufio.Reader) error {
	for {
		b, err := source.ReadByte()
		if err != nil {
			return err
		}
		if b != 0 {
			return source.UnreadByte()
		}
	}
}

// zipMethods are the ways to compress a member, beyond the library's deflate, that can be read.
var zipMethods = map[uint16]plan.Codec{12: plan.Bzip2, 93: plan.Zstd, 95: plan.XZ}

func (r *reader) zipEntries(file io.ReaderAt, size int64, s stream) (func() (entry, error), error) {
	const memoryPerDirectoryByte = 8
	directory := &limitedAt{ReaderAt: file, left: r.memory.Limit() / memoryPerDirectoryByte}
	archive, err := zip.NewReader(directory, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, damagedArchive(err)
	}
	directory.unlimited = true
	for method, packing := range zipMethods {
		archive.RegisterDecompressor(method, func(packed io.Reader) io.ReadCloser {
			decompressor := &r.layerAt(s.depth).decompressor
			decompressor.Reset(packed, packing)
			return io.NopCloser(decompressor)
		})
	}
	room := uint64(size)
	for _, member := range archive.File {
		if member.Name == "[Content_Types].xml" {
			return nil, r.notText("an Office document, such as .xlsx")
		}
		if member.CompressedSize64 > room {
			return nil, r.bomb("has members that overlap")
		}
		room -= member.CompressedSize64
	}
	rest, opened := archive.File, io.NopCloser(nil)
	return func() (entry, error) {
		_ = opened.Close() // It frees a decompressor, and repeats any error of Read's.
		if len(rest) == 0 {
			return entry{}, io.EOF
		}
		member := rest[0]
		rest = rest[1:]
		e := entry{name: member.Name, size: int64(member.CompressedSize64)}
		if member.Mode().Type()&(os.ModeDir|os.ModeSymlink) == 0 { // What zip read from a pipe is marked as one.
			e.open = func() (stream, error) {
				content, err := r.openZipMember(member)
				if err != nil {
					return stream{}, err
				}
				opened = content
				inner := stream{depth: s.depth + 1, compressions: s.compressions + int(min(member.Method, 1))}
				inner.Reader = &meter{Reader: memberReader{content}, of: r, isNested: inner.compressions > 1}
				return inner, nil
			}
		}
		return e, nil
	}, nil
}

func (r *reader) openZipMember(member *zip.File) (io.ReadCloser, error) {
	const encrypted = 1 << 0
	remedy := "unpack the archive first, or leave the member out with " + r.excludeLine()
	if member.Flags&encrypted != 0 {
		return nil, r.stop(remedy, "is encrypted")
	}
	content, err := member.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, r.stop(remedy, "is compressed with zip's method %d, which Sluice cannot read", member.Method)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return content, damagedArchive(err)
}

// A limitedAt bounds the reading of a zip's directory, all of which the library keeps in memory.
type limitedAt struct {
	io.ReaderAt
	left      int64
	unlimited bool
}

func (l *limitedAt) ReadAt(p []byte, offset int64) (int, error) {
	l.left -= int64(len(p))
	if l.left < 0 && !l.unlimited {
		return 0, fmt.Errorf("it %w to list its members", codec.ErrMemory)
	}
	return l.ReaderAt.ReadAt(p, offset)
}

// A storedAt reads a reader's file at any offset. It opens the file again only for a jump, since
// members mostly follow each other and a remote store charges for each request.
type storedAt struct {
	ctx    context.Context
	of     *reader
	buffer *bufio.Reader
	// offset is where the buffer is, once isOpen.
	offset int64
	isOpen bool
}

func (s *storedAt) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= s.of.file.Size {
		return 0, io.EOF
	}
	if gap := offset - s.offset; !s.isOpen || gap < 0 || gap > int64(s.buffer.Size()) {
		if err := s.of.openRange(s.ctx, offset, s.of.file.Size); err != nil {
			return 0, err
		}
		s.buffer.Reset(&s.of.stored)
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
