package cache

import (
	"context"
	"hash/crc32"
	"io"
	"os"
)

const bodySuffix = ".body"

// An Extent is a byte range of a file, with its CRC-32C.
type Extent struct {
	Offset   int64  `json:"offset"`
	Size     int64  `json:"size"`
	Checksum uint32 `json:"checksum"`
}

// Link stores an entry whose body is some extents of a file, as a hard link, without reading the file. It
// fails if the file is on another disk. Use it only on a Checkpoint, since trimming does not count linked
// files.
func (c *Cache) Link(key string, metadata Metadata, path string, extents []Extent) error {
	if !isKey(key) {
		return os.ErrInvalid
	}
	body := c.path(key) + bodySuffix
	if err := c.makeFolder(); err != nil {
		return err
	}
	_ = os.Remove(body) // Remove the link of an earlier entry with this key, if there is one.
	if err := os.Link(path, body); err != nil {
		return err
	}
	metadata.Linked = extents
	return c.Put(key, metadata, Body{})
}

// FileBody returns a Body that copies some extents of a file and verifies their checksums.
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
