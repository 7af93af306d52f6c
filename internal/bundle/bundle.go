// Package bundle defines the archive that carries a job's shipped files from the client to the
// executors. Package ship chooses the files and calls Write; package workdir calls Unpack.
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

// A bundle is the line in magic, which holds the format's version, followed by a tar compressed with S2. The tar
// has no times or owners, and the user's archives are already unpacked in it. The bundle's hash is the SHA-256 of
// the tar, in hex.
const (
	magic     = "sluice bundle 1\n"
	blockSize = 64 << 10
)

// A Walk calls visit with each member of a bundle, a folder before its content.
type Walk func(visit func(Member) error) error

// Write writes a bundle in the form that Unpack reads, and returns its hash.
func Write(w io.Writer, walk Walk) (hash string, err error) {
	if _, err := io.WriteString(w, magic); err != nil {
		return "", err
	}
	compressor := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBlockSize(blockSize))
	if hash, err = writeTar(compressor, walk); err != nil {
		return "", err
	}
	return hash, compressor.Close()
}

// Hash returns the hash that Write would, without compressing anything.
func Hash(walk Walk) (string, error) { return writeTar(io.Discard, walk) }

func writeTar(w io.Writer, walk Walk) (string, error) {
	digest := sha256.New()
	archive := tar.NewWriter(io.MultiWriter(digest, w))
	buffer := make([]byte, blockSize)
	err := walk(func(m Member) error {
		if err := archive.WriteHeader(m.header()); err != nil || m.Content == nil {
			return err
		}
		if _, err := io.CopyBuffer(archive, readerOnly{m.Content}, buffer); err != nil {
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

// Unpack writes a bundle's files into dir, and fails unless the bundle has the given hash.
func Unpack(stream io.Reader, hash, dir string) error {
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
	var limit SizeLimit
	err = WalkTar(io.TeeReader(s2.NewReader(stream, s2.ReaderMaxBlockSize(blockSize)), digest), func(m Member) error {
		if err := limit.Add(m.Size); err != nil {
			return fault.New(fault.Final, "%s: %w", m.Name, err)
		}
		return create(root, m)
	})
	if err == nil && hex.EncodeToString(digest.Sum(nil)) != hash {
		return errors.New("they do not match their hash")
	}
	return err
}

func create(root *os.Root, m Member) error {
	if m.Mode.IsDir() {
		return root.MkdirAll(m.Name, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(m.Name), 0o755); err != nil {
		return err
	}
	if err := root.Remove(m.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if m.Mode&fs.ModeSymlink != 0 {
		return root.Symlink(m.Target, m.Name)
	}
	if m.Content == nil {
		return root.Link(m.Target, m.Name)
	}
	file, err := root.OpenFile(m.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, m.Content)
	return errors.Join(err, file.Chmod(m.Mode|0o400), file.Close()) // Chmod is not subject to the umask.
}
