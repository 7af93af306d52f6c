package unpack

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
	"sluice/internal/data/input/filename"
	"sluice/internal/plan"
)

// An entry is one name in an archive.
type entry struct {
	name string
	size int64
	// open is nil for a folder, a symbolic link or a device, which hold no data.
	open func() (layerStream, error)
}

// An openArchive is a zip or a tar that is being read.
type openArchive struct {
	// next returns each entry in turn, and then io.EOF.
	next func() (entry, error)
	// name is the archive's own path, if it is a member of another archive.
	name string
	// index numbers the current entry, from 1.
	index int
	names map[xxh3.Uint128]bool
	// copied is set if the archive is read from a temporary file.
	copied *os.File
}

func (a *openArchive) pathOf(e entry) string { return path.Join(a.name, path.Clean("/" + e.name)[1:]) }

// addName records a name, and reports whether it is new.
func (a *openArchive) addName(name string) bool {
	hash := xxh3.HashString128(name)
	isFirst := !a.names[hash]
	a.names[hash] = true
	return isFirst
}

func (r *Reader) openArchive(ctx context.Context, codecName plan.Codec, s layerStream) (err error) {
	if r.isExcluded == nil {
		r.isExcluded = filename.MemberFilter(r.settings.Exclude)
	}
	open := &openArchive{name: r.Member, names: map[xxh3.Uint128]bool{}}
	r.archives, r.IsArchive = append(r.archives, open), true
	if codecName == plan.Tar {
		open.next = r.tarEntries(s)
		return nil
	}
	var file io.ReaderAt = &storedAt{ctx: ctx, of: r, buffer: r.layerAt(0).head}
	size := r.File.Size
	if s.depth > 0 { // A zip's directory is at its end, so a nested zip needs a seekable copy.
		open.copied, size, err = copyToScratch(r.scratch, s)
		if err != nil {
			return err
		}
		file = open.copied
	}
	open.next, err = r.zipEntries(file, size, s)
	return err
}

func copyToScratch(folder string, content io.Reader) (file *os.File, size int64, err error) {
	if file, err = createScratch(folder); err != nil {
		return nil, 0, err
	}
	size, err = io.Copy(file, content)
	return file, size, err
}

// createScratch returns a file that disappears when it is closed.
func createScratch(folder string) (*os.File, error) {
	file, err := os.CreateTemp(folder, "unpacked-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// damagedArchive wraps an archive library's format errors in codec.ErrDamaged, and returns other errors unchanged.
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

// tarEntries reads to the end of the stream, so that a compression checksum is verified and concatenated tars are all read.
func (r *Reader) tarEntries(s layerStream) func() (entry, error) {
	const blockBytes = 512
	source := &countingReader{Reader: r.layerAt(s.depth).head}
	members := tar.NewReader(source)
	content := &bombGuard{Reader: memberReader{members}, of: r} // A sparse member can expand to any size.
	return func() (entry, error) {
		if _, err := io.Copy(io.Discard, content); err != nil {
			return entry{}, err
		}
		dataEnd := (source.count + blockBytes - 1) / blockBytes * blockBytes
		header, err := members.Next()
		if errors.Is(err, io.EOF) && source.count <= dataEnd {
			err = io.ErrUnexpectedEOF // The library accepts a tar that lacks its end marker, but such a tar is truncated.
		}
		if errors.Is(err, io.EOF) {
			if err := skipZeros(source.Reader); err != nil {
				return entry{}, err
			}
			members = tar.NewReader(source)
			content.Reader = memberReader{members}
			header, err = members.Next()
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // A path such as ../x is harmless here, since member names are never used to create files.
			return entry{}, damagedArchive(err)
		}
		e := entry{name: header.Name, size: header.Size}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			e.open = func() (layerStream, error) { return layerStream{content, s.depth + 1, s.compressions}, nil }
		case tar.TypeLink:
			e.open = func() (layerStream, error) {
				return layerStream{}, r.Errorf("make the archive with tar --hard-dereference, or leave the link out with "+r.ExcludeSetting(),
					"is a hard link to %q, and has no data of its own", header.Linkname)
			}
		}
		return e, nil
	}
}

// skipZeros skips NUL bytes, and returns io.EOF if nothing follows them.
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

// zipMethods are the supported compression methods other than deflate, which the library handles itself.
var zipMethods = map[uint16]plan.Codec{12: plan.Bzip2, 93: plan.Zstd, 95: plan.XZ}

func (r *Reader) zipEntries(file io.ReaderAt, size int64, s layerStream) (func() (entry, error), error) {
	const memoryPerDirectoryByte = 8
	directory := &limitedAt{ReaderAt: file, left: r.memory.Limit() / memoryPerDirectoryByte}
	archive, err := zip.NewReader(directory, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, damagedArchive(err)
	}
	directory.unlimited = true
	for method, codecName := range zipMethods {
		archive.RegisterDecompressor(method, func(packed io.Reader) io.ReadCloser {
			decompressor := &r.layerAt(s.depth).decompressor
			decompressor.Reset(packed, codecName)
			return io.NopCloser(decompressor)
		})
	}
	room := uint64(size)
	for _, member := range archive.File {
		if member.Name == "[Content_Types].xml" {
			return nil, r.notTextError("an Office document, such as .xlsx")
		}
		if member.CompressedSize64 > room {
			return nil, r.bombError("has members that overlap")
		}
		room -= member.CompressedSize64
	}
	rest, opened := archive.File, io.NopCloser(nil)
	return func() (entry, error) {
		_ = opened.Close() // Close only frees the decompressor: Read has reported any error.
		if len(rest) == 0 {
			return entry{}, io.EOF
		}
		member := rest[0]
		rest = rest[1:]
		e := entry{name: member.Name, size: int64(member.CompressedSize64)}
		if member.Mode().Type()&(os.ModeDir|os.ModeSymlink) == 0 { // Do not require a regular file: zip marks data that it read from stdin as a pipe.
			e.open = func() (layerStream, error) {
				content, err := r.openZipMember(member)
				if err != nil {
					return layerStream{}, err
				}
				opened = content
				inner := layerStream{depth: s.depth + 1, compressions: s.compressions + int(min(member.Method, 1))}
				inner.Reader = &bombGuard{Reader: memberReader{content}, of: r, isNested: inner.compressions > 1}
				return inner, nil
			}
		}
		return e, nil
	}, nil
}

func (r *Reader) openZipMember(member *zip.File) (io.ReadCloser, error) {
	const encrypted = 1 << 0
	remedy := "unpack the archive first, or leave the member out with " + r.ExcludeSetting()
	if member.Flags&encrypted != 0 {
		return nil, r.Errorf(remedy, "is encrypted")
	}
	content, err := member.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, r.Errorf(remedy, "is compressed with zip's method %d, which Sluice cannot read", member.Method)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return content, damagedArchive(err)
}

// A limitedAt limits how much of a zip's directory is read, because the library keeps all of it in memory.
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
