package bundle

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
)

// A Member is one file, folder or link of a bundle.
type Member struct {
	Name string
	// Mode holds the permissions, and fs.ModeDir or fs.ModeSymlink.
	Mode fs.FileMode
	// Target is the target of a symbolic link or, if Mode has no type, the member to hard-link to.
	Target string
	// Content and Size are set for a regular file. Content is valid only while the member is being visited.
	Content io.Reader
	Size    int64
}

const (
	maxUnpackedBytes = 2 << 30
	// leastBytes is the disk space counted for an empty file or a folder.
	leastBytes = 4 << 10
)

var errTooLarge = errors.New("it takes the shipped files past their limit of 2 GiB unpacked")

// A SizeLimit adds up the sizes of members, to enforce the limit on an unpacked bundle.
type SizeLimit struct{ used int64 }

// Add counts one member, and fails if that exceeds the limit.
func (a *SizeLimit) Add(size int64) error {
	if size < 0 || max(size, leastBytes) > maxUnpackedBytes-a.used {
		return errTooLarge
	}
	a.used += max(size, leastBytes)
	return nil
}

// ErrNotArchive is returned for a stream that is not a readable archive.
var ErrNotArchive = errors.New("it is not a zip, tar or tgz archive, or is damaged")

// WalkTar visits the files, folders and links of a tar stream.
func WalkTar(stream io.Reader, visit func(Member) error) error {
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, tar.ErrHeader):
			return ErrNotArchive
		case err != nil:
			return err
		}
		if m, ok := tarMember(header, archive); ok {
			if err := visit(m); err != nil {
				return err
			}
		}
	}
}

// tarMember returns false for an entry that is not a file, folder or link, such as a device.
func tarMember(header *tar.Header, content io.Reader) (Member, bool) {
	m := Member{Name: header.Name, Mode: fs.FileMode(header.Mode).Perm()}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		m.Content, m.Size = content, header.Size
	case tar.TypeDir:
		m.Mode |= fs.ModeDir
	case tar.TypeSymlink:
		m.Mode, m.Target = m.Mode|fs.ModeSymlink, header.Linkname
	case tar.TypeLink:
		m.Target = header.Linkname
	default:
		return m, false
	}
	return m, true
}

func (m Member) header() *tar.Header {
	header := &tar.Header{Name: m.Name, Mode: int64(m.Mode.Perm()), Size: m.Size, Linkname: m.Target, Format: tar.FormatGNU}
	switch {
	case m.Mode.IsDir():
		header.Typeflag = tar.TypeDir
	case m.Mode&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
	case m.Content == nil:
		header.Typeflag = tar.TypeLink
	default:
		header.Typeflag = tar.TypeReg
	}
	return header
}
