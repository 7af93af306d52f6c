package cache

import (
	"context"
	"hash/crc32"
	"io"
	"os"
)

const bodySuffix = ".body"

// An Extent is a stretch of a file, and the CRC-32C that its writer gave it.
type Extent struct {
	Offset   int64  `json:"offset"`
	Size     int64  `json:"size"`
	Checksum uint32 `json:"checksum"`
}

// Link stores an entry whose body is some extents of a file, without reading or copying them. It
// fails if the file is on another disk. Only a cache that Progress gave takes such entries.
func (c *Cache) Link(key string, note Metadata, path string, extents []Extent) error {
	if !isKey(key) {
		return os.ErrInvalid
	}
	body := c.path(key) + bodySuffix
	if err := os.MkdirAll(c.folder, 0o700); err != nil {
		return err
	}
	_ = os.Remove(body) // There is seldom one.
	if err := os.Link(path, body); err != nil {
		return err
	}
	note.Linked = extents
	return c.Put(key, note, Body{})
}

// FileBody is the Body that copies those extents of a file, and checks them.
func FileBody(ctx context.Context, path string, extents []Extent) Body {
	body := Body{Write: func(w io.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		for _, extent := range extents {
			sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
			if err := copyBody(ctx, io.MultiWriter(w, sum), io.NewSectionReader(file, extent.Offset, extent.Size), extent.Size); err != nil {
				return err
			}
			if sum.Sum32() != extent.Checksum {
				return errDamaged
			}
		}
		return nil
	}}
	for _, extent := range extents {
		body.Size += extent.Size
	}
	return body
}
