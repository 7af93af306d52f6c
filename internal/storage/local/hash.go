package local

import (
	"context"
	"errors"
	"io"
	"sync"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

func (Store) HashBlocks(ctx context.Context, file plan.File, start, end int64) ([]byte, error) {
	r, err := openPinned(file)
	if err != nil {
		return nil, err
	}
	return r.HashBlocks(ctx, start, end)
}

var blockBuffers = sync.Pool{New: func() any { return new([storage.HashBlockBytes]byte) }}

// HashBlocks does the work of storage.Hasher, and closes the reader.
func (r *Reader) HashBlocks(ctx context.Context, start, end int64) (hashes []byte, err error) {
	defer func() { err = errors.Join(err, r.Close()) }()
	buffer, _ := blockBuffers.Get().(*[storage.HashBlockBytes]byte)
	defer blockBuffers.Put(buffer)
	r.SetRange(start, end)
	for r.offset < r.end && ctx.Err() == nil {
		block := buffer[:min(storage.HashBlockBytes-r.offset%storage.HashBlockBytes, r.end-r.offset)]
		if _, err := io.ReadFull(r, block); err != nil {
			return nil, err
		}
		hashes = storage.AppendHash(hashes, block)
	}
	return hashes, ctx.Err()
}
