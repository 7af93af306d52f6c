package bundle

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/s2"

	"sluice/internal/fault"
)

// A bundle travels and is stored as the line in magic, which holds the format's version, and then
// a tar compressed with S2. The tar has no times or owners, and the user's archives are already
// opened in it. The bundle's hash is the SHA-256 of the tar, in hex.
const (
	magic     = "sluice bundle 1\n"
	blockSize = 64 << 10
)

// WriteTo writes the bundle in the form that a Cache reads. It fails if the files are no longer
// what Collect read.
func (b *Bundle) WriteTo(w io.Writer) (int64, error) {
	counted := &countingWriter{w: w}
	if _, err := io.WriteString(counted, magic); err != nil {
		return counted.n, err
	}
	compressor := s2.NewWriter(counted, s2.WriterConcurrency(1), s2.WriterBlockSize(blockSize))
	hash, err := b.pack(compressor)
	if err == nil && hash != b.hash {
		err = fault.New(fault.Refused, "a shipped file changed while the job was being submitted; run it again")
	}
	if err == nil {
		err = compressor.Close()
	}
	return counted.n, err
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}

// pack writes the tar and returns its hash.
func (b *Bundle) pack(w io.Writer) (string, error) {
	digest := sha256.New()
	archive := tar.NewWriter(io.MultiWriter(digest, w))
	buffer := make([]byte, blockSize)
	err := b.walk(func(m member) error {
		if err := archive.WriteHeader(m.header()); err != nil || m.content == nil {
			return err
		}
		if _, err := io.CopyBuffer(archive, readerOnly{m.content}, buffer); err != nil {
			return err
		}
		return archive.Flush()
	})
	if err == nil {
		err = archive.Close()
	}
	return hex.EncodeToString(digest.Sum(nil)), err
}

// readerOnly hides a WriteTo that would allocate a buffer of its own for every file.
type readerOnly struct{ io.Reader }

func (m member) header() *tar.Header {
	header := &tar.Header{Name: m.name, Mode: int64(m.mode.Perm()), Size: m.size, Linkname: m.target, Format: tar.FormatGNU}
	switch {
	case m.mode.IsDir():
		header.Typeflag = tar.TypeDir
	case m.mode&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
	case m.content == nil:
		header.Typeflag = tar.TypeLink
	default:
		header.Typeflag = tar.TypeReg
	}
	return header
}

// unpack writes a bundle's files into dir, and fails unless the bundle has the given hash.
func unpack(stream io.Reader, hash, dir string) error {
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(stream, start); err != nil {
		return err
	}
	if string(start) != magic {
		return fmt.Errorf("they start with %q, which is not a format that this version reads", start)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	digest := sha256.New()
	var room allowance
	err = walkTar(io.TeeReader(s2.NewReader(stream, s2.ReaderMaxBlockSize(blockSize)), digest), func(m member) error {
		if err := room.take(m.size); err != nil {
			return fault.New(fault.Final, "%s: %w", m.name, err)
		}
		return create(root, m)
	})
	if err == nil && hex.EncodeToString(digest.Sum(nil)) != hash {
		return errors.New("they do not match their hash")
	}
	return err
}

func create(root *os.Root, m member) error {
	if m.mode.IsDir() {
		return root.MkdirAll(m.name, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(m.name), 0o755); err != nil {
		return err
	}
	if err := root.Remove(m.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if m.mode&fs.ModeSymlink != 0 {
		return root.Symlink(m.target, m.name)
	}
	if m.content == nil {
		return root.Link(m.target, m.name)
	}
	file, err := root.OpenFile(m.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return fill(file, m.content, m.mode|0o400)
}

// fill writes a new file, gives it its mode whatever the umask, and closes it.
func fill(file *os.File, content io.Reader, mode fs.FileMode) error {
	_, err := io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}
