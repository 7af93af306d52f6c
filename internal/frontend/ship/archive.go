package ship

import (
	"archive/zip"
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"sluice/internal/bundle"

	"github.com/klauspost/compress/gzip"
)

// walkArchive visits the members of a user's zip, tar or gzipped tar, with their names placed under folder.
func walkArchive(file io.ReaderAt, size int64, folder string, visit func(bundle.Member) error) error {
	tree := archiveTree{folder: folder, types: map[string]fs.FileMode{".": fs.ModeDir}, visit: visit}
	stream := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 64<<10)
	const tarBlock = 512
	start, _ := stream.Peek(tarBlock) // The next read returns any error again.
	switch {
	case bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("PK\x05\x06")):
		return walkZip(file, size, tree.add)
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return walkGzippedTar(stream, tree.add)
	case len(start) < tarBlock:
		return bundle.ErrNotArchive
	}
	return bundle.WalkTar(stream, tree.add)
}

func walkGzippedTar(compressed io.Reader, visit func(bundle.Member) error) error {
	stream, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	if err := bundle.WalkTar(stream, visit); err != nil {
		return err
	}
	// Read through the archive's padding, so that gzip verifies its checksum.
	const mostPadding = 16 << 20
	_, err = io.Copy(io.Discard, io.LimitReader(stream, mostPadding))
	return err
}

func walkZip(file io.ReaderAt, size int64, visit func(bundle.Member) error) error {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	// The zip index lists every size, and reading enforces them, so an oversized archive is rejected without
	// unpacking it.
	var limit bundle.SizeLimit
	for _, entry := range archive.File {
		if err := limit.Add(int64(entry.UncompressedSize64)); err != nil {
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

func visitZipped(entry *zip.File, visit func(bundle.Member) error) error {
	// Some tools on Windows write backslashes.
	m := bundle.Member{Name: strings.ReplaceAll(entry.Name, `\`, "/"), Mode: entry.Mode().Perm()&0o111 | 0o644}
	if entry.Mode().IsDir() || strings.HasSuffix(m.Name, "/") {
		m.Mode = fs.ModeDir | 0o755
		return visit(m)
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if entry.Mode()&fs.ModeSymlink == 0 {
		m.Content, m.Size = content, int64(entry.UncompressedSize64)
		return visit(m)
	}
	const longestTarget = 4 << 10
	target, err := io.ReadAll(io.LimitReader(content, longestTarget))
	if err != nil {
		return err
	}
	m.Mode, m.Target = m.Mode|fs.ModeSymlink, string(target)
	return visit(m)
}

// An archiveTree places an archive's members under its folder. It rejects a member whose name, or a link on the
// way, would put it elsewhere.
type archiveTree struct {
	folder string
	types  map[string]fs.FileMode
	visit  func(bundle.Member) error
}

func (t archiveTree) add(m bundle.Member) error {
	if !filepath.IsLocal(m.Name) {
		return fmt.Errorf("its member %q would be unpacked outside the archive's folder", m.Name)
	}
	name := filepath.Clean(m.Name)
	if !t.claim(name, m.Mode.Type()) {
		return fmt.Errorf("its member %q clashes with an earlier file or link", m.Name)
	}
	if m.Target != "" && m.Mode.IsRegular() {
		target := filepath.Clean(m.Target)
		if kind, ok := t.types[target]; !ok || kind.IsDir() {
			return fmt.Errorf("its member %q links to %q, which is not in the archive", m.Name, m.Target)
		}
		if target == name {
			return nil // tar writes a hard link to itself when it is given a file twice.
		}
		t.types[name], m.Target = t.types[target], filepath.Join(t.folder, target)
	}
	m.Name = filepath.Join(t.folder, name)
	return t.visit(m)
}

// claim records a member's name and its parent folders. A later member may replace an earlier one, unless exactly
// one of the two is a folder.
func (t archiveTree) claim(name string, kind fs.FileMode) bool {
	earlier, taken := t.types[name]
	t.types[name] = kind
	if taken {
		return earlier.IsDir() == kind.IsDir()
	}
	return t.claim(filepath.Dir(name), fs.ModeDir)
}
