package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
)

// Files are hashed in blocks of HashBlockBytes, each of which stays in the processor's cache
// between its read and its hash. A block's hash is its 128-bit XXH3, of HashBytes.
const (
	HashBlockBytes = 256 << 10
	HashBytes      = 16
)

// A Hasher is a store whose files can change in place, and which hashes them where they lie.
type Hasher interface {
	// HashBlocks cuts the bytes from start up to end at each multiple of HashBlockBytes, and gives
	// the hashes of those blocks one after another.
	HashBlocks(ctx context.Context, file plan.File, start, end int64) ([]byte, error)
}

// AppendHash appends the hash of one block.
func AppendHash(hashes, block []byte) []byte {
	hash := xxh3.Hash128(block).Bytes()
	return append(hashes, hash[:]...)
}

// CountBlocks gives the number of hashes that HashBlocks has for a range.
func CountBlocks(start, end int64) int64 {
	if end <= start {
		return 0
	}
	return (end-1)/HashBlockBytes - start/HashBlockBytes + 1
}

// HashBlocks implements Hasher.
func (Local) HashBlocks(ctx context.Context, file plan.File, start, end int64) ([]byte, error) {
	r, err := openPinned(file)
	if err != nil {
		return nil, err
	}
	return r.hashBlocks(ctx, start, end)
}

var blockBuffers = sync.Pool{New: func() any { return new([HashBlockBytes]byte) }}

// hashBlocks closes the reader.
func (r *localReader) hashBlocks(ctx context.Context, start, end int64) (hashes []byte, err error) {
	defer func() { err = errors.Join(err, r.Close()) }()
	buffer, _ := blockBuffers.Get().(*[HashBlockBytes]byte)
	defer blockBuffers.Put(buffer)
	r.start, r.offset, r.end = start, start, min(end, r.file.Size)
	for r.offset < r.end && ctx.Err() == nil {
		block := buffer[:min(HashBlockBytes-r.offset%HashBlockBytes, r.end-r.offset)]
		if _, err := io.ReadFull(r, block); err != nil {
			return nil, err
		}
		hashes = AppendHash(hashes, block)
	}
	return hashes, ctx.Err()
}

// HashBlocks implements Hasher. Only the hashes cross the network.
func (nodeStore) HashBlocks(ctx context.Context, file plan.File, start, end int64) ([]byte, error) {
	reply, err := askForReply(ctx, "hash", shareRequest{file: file, start: start, end: end})
	if err == nil && int64(len(reply.Hashes)) != CountBlocks(start, min(end, file.Size))*HashBytes {
		return nil, fmt.Errorf("hash %s: the node's reply is malformed", file.Location)
	}
	return reply.Hashes, err
}

func (s *Share) hashBlocks(ctx context.Context, request shareRequest) ([]byte, error) {
	reader, err := s.open(request.file)
	if err != nil {
		return nil, err
	}
	return reader.hashBlocks(ctx, request.start, request.end)
}

// IsUntouched reports whether a Hasher's file still has the very size and times of its pin.
func IsUntouched(ctx context.Context, files Store, file plan.File) bool {
	now, err := files.Stat(ctx, file.Location)
	if err != nil {
		return false
	}
	pinned, err := parsePin(file.Pin)
	pinned.ends = 0
	return err == nil && now.Size == file.Size && now.Pin == pinned.pin()
}
