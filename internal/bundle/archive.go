package bundle

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// walkArchive visits the members of a user's zip, tar or gzipped tar as the content of folder.
func walkArchive(file io.ReaderAt, size int64, folder string, visit func(member) error) error {
	tree := archiveTree{folder: folder, types: map[string]fs.FileMode{".": fs.ModeDir}, visit: visit}
	stream := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 64<<10)
	const tarBlock = 512
	start, _ := stream.Peek(tarBlock) // A failure to read shows below.
	switch {
	case bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("PK\x05\x06")):
		return walkZip(file, size, tree.add)
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return walkGzippedTar(stream, tree.add)
	case len(start) < tarBlock:
		return errNoArchive
	}
	return walkTar(stream, tree.add)
}

var errNoArchive = errors.New("it is not a zip, tar or tgz archive, or is damaged")

func walkGzippedTar(compressed io.Reader, visit func(member) error) error {
	stream, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	if err := walkTar(stream, visit); err != nil {
		return err
	}
	// The checksum comes after the archive's padding.
	const mostPadding = 16 << 20
	_, err = io.Copy(io.Discard, io.LimitReader(stream, mostPadding))
	return err
}

func walkTar(stream io.Reader, visit func(member) error) error {
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, tar.ErrHeader):
			return errNoArchive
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

// tarMember reports false for what is no file, folder or link, such as a device or a comment.
func tarMember(header *tar.Header, content io.Reader) (member, bool) {
	m := member{name: header.Name, mode: fs.FileMode(header.Mode).Perm()}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		m.content, m.size = content, header.Size
	case tar.TypeDir:
		m.mode |= fs.ModeDir
	case tar.TypeSymlink:
		m.mode, m.target = m.mode|fs.ModeSymlink, header.Linkname
	case tar.TypeLink:
		m.target = header.Linkname
	default:
		return m, false
	}
	return m, true
}

func walkZip(file io.ReaderAt, size int64, visit func(member) error) error {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	// The index gives every size, and reading enforces them, so nothing need be unpacked to refuse.
	var room allowance
	for _, entry := range archive.File {
		if err := room.take(int64(entry.UncompressedSize64)); err != nil {
			return err
		}
	}
	for _, entry := range archive.File {
		if err := visitZipped(entry, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitZipped(entry *zip.File, visit func(member) error) error {
	// Some tools on Windows write backslashes.
	m := member{name: strings.ReplaceAll(entry.Name, `\`, "/"), mode: entry.Mode().Perm()&0o111 | 0o644}
	if entry.Mode().IsDir() || strings.HasSuffix(m.name, "/") {
		m.mode = fs.ModeDir | 0o755
		return visit(m)
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if entry.Mode()&fs.ModeSymlink == 0 {
		m.content, m.size = content, int64(entry.UncompressedSize64)
		return visit(m)
	}
	const longestTarget = 4 << 10
	target, err := io.ReadAll(io.LimitReader(content, longestTarget))
	if err != nil {
		return err
	}
	m.mode, m.target = m.mode|fs.ModeSymlink, string(target)
	return visit(m)
}

// An archiveTree moves an archive's members into its folder, and refuses any that would be written
// elsewhere, by its name or through a link.
type archiveTree struct {
	folder string
	types  map[string]fs.FileMode
	visit  func(member) error
}

func (t archiveTree) add(m member) error {
	if !filepath.IsLocal(m.name) {
		return fmt.Errorf("its member %q would be unpacked outside the archive's folder", m.name)
	}
	name := filepath.Clean(m.name)
	if !t.claim(name, m.mode.Type()) {
		return fmt.Errorf("its member %q clashes with an earlier file or link", m.name)
	}
	if m.target != "" && m.mode.IsRegular() {
		target := filepath.Clean(m.target)
		if kind, ok := t.types[target]; !ok || kind.IsDir() {
			return fmt.Errorf("its member %q links to %q, which is not in the archive", m.name, m.target)
		}
		if target == name {
			return nil // What tar writes for a file that it is given twice.
		}
		t.types[name], m.target = t.types[target], filepath.Join(t.folder, target)
	}
	m.name = filepath.Join(t.folder, name)
	return t.visit(m)
}

// claim lets a later member replace an earlier one, unless just one of them is a folder.
func (t archiveTree) claim(name string, kind fs.FileMode) bool {
	earlier, taken := t.types[name]
	t.types[name] = kind
	if taken {
		return earlier.IsDir() == kind.IsDir()
	}
	return t.claim(filepath.Dir(name), fs.ModeDir)
}
