package bundle

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
)

// A member is one file, folder or link of a bundle, while it is being read.
type member struct {
	name string
	// mode has the permissions, and fs.ModeDir or fs.ModeSymlink.
	mode fs.FileMode
	// target is where a symbolic link points or, with no type in mode, the member to hard-link to.
	target string
	// content and size are a file's.
	content io.Reader
	size    int64
}

func (m member) executable() bool { return m.mode&0o100 != 0 }

const (
	maxUnpackedBytes = 2 << 30
	// leastBytes is what even an empty file or a folder takes of a disk.
	leastBytes = 4 << 10
)

var errTooLarge = errors.New("it takes the shipped files past their limit of 2 GiB unpacked")

// An allowance counts members against the limit.
type allowance struct{ used int64 }

func (a *allowance) take(size int64) error {
	if size < 0 || max(size, leastBytes) > maxUnpackedBytes-a.used {
		return errTooLarge
	}
	a.used += max(size, leastBytes)
	return nil
}

// walk visits every member as it is to be unpacked: archives opened, scripts mended and tables cleaned.
func (b *Bundle) walk(visit func(member) error) error {
	var room allowance
	for _, it := range b.items {
		err := it.walk(func(m member) error {
			if err := room.take(m.size); err != nil {
				return err
			}
			m, isScript, err := mend(m, it)
			switch {
			case err != nil:
				return err
			case b.cleanTables && !isScript:
				return b.withCleanText(m, it, visit)
			default:
				return visit(m)
			}
		})
		if err != nil {
			return cannotShip(it.source, err)
		}
	}
	return nil
}

func (it item) walk(visit func(member) error) error {
	if it.kind != fileItem {
		if err := visit(member{name: it.name, mode: fs.ModeDir | 0o755}); err != nil || it.kind == folderItem {
			return err
		}
	}
	file, err := os.Open(it.source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if it.kind == archiveItem {
		return walkArchive(file, it.size, it.name, visit)
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// The client's umask is no part of the content.
	m := member{name: it.name, mode: 0o644, content: io.NewSectionReader(file, 0, it.size), size: it.size}
	if it.redacted != nil {
		m.content = bytes.NewReader(*it.redacted)
	}
	if info.Mode()&0o111 != 0 || it.role == programRole {
		m.mode = 0o755
	}
	return visit(m)
}
