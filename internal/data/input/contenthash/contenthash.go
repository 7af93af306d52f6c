// Package contenthash identifies input by its content, so that cached work can be reused and edits during a run are caught.
//
// Planning calls HashFiles, and then a RangeHasher for each piece. IdentifyPiece turns the result into part of a cache key.
// A task checks what it reads with a Verifier. The hash is 128-bit XXH3. Package splitter chooses which files to hash.
package contenthash

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/input/filename"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// The hash of a byte range is the hash of its blocks' hashes, with the first and last blocks trimmed to the range. One
// parallel pass over a file therefore hashes the whole file, and any range then costs at most two more block reads. With
// 4-byte blocks, the range 2 to 13 would be H(H(2..4), H(4..8), H(8..12), H(12..13)), of which the middle two are already
// known.

func hashOfBlocks(blockHashes []byte) string {
	return hex.EncodeToString(storage.AppendHash(nil, blockHashes))
}

// HasherOf returns the store of a listed file, if that store can hash.
func HasherOf(file plan.File) (storage.Hasher, bool) {
	files, _ := stores.For(file.Location)
	hasher, ok := files.(storage.Hasher)
	return hasher, ok
}

// HashFiles sets the Hash of the files at the chosen indexes, and returns their block hashes by index.
func HashFiles(ctx context.Context, files []plan.File, chosen []int) (map[int][]byte, error) {
	const (
		chunkBytes   = 64 * storage.HashBlockBytes
		leastWorkers = 4 // Use several workers even on few CPUs, since they may wait for a disk or the network.
	)
	type chunk struct {
		file  int
		start int64
	}
	blocks := make(map[int][]byte, len(chosen))
	var chunks []chunk
	for _, i := range chosen {
		blocks[i] = make([]byte, storage.CountBlocks(0, files[i].Size)*storage.HashBytes)
		for start := int64(0); start < files[i].Size; start += chunkBytes {
			chunks = append(chunks, chunk{i, start})
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(max(runtime.GOMAXPROCS(0), leastWorkers))
	for _, c := range chunks {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			hasher, _ := HasherOf(files[c.file])
			hashes, err := hasher.HashBlocks(groupCtx, files[c.file], c.start, c.start+chunkBytes)
			copy(blocks[c.file][c.start/storage.HashBlockBytes*storage.HashBytes:], hashes)
			return err
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	for _, i := range chosen {
		files[i].Hash = hashOfBlocks(blocks[i])
	}
	return blocks, nil
}

// A RangeHasher hashes byte ranges of a file, given the Blocks that HashFiles returned for it.
type RangeHasher struct {
	File   plan.File
	Blocks []byte
	// block caches the last block that was read, which starts at blockStart.
	block      []byte
	blockStart int64
}

// HashRange hashes the stored bytes from start up to end.
func (h *RangeHasher) HashRange(ctx context.Context, start, end int64) (plan.HashedRange, error) {
	var hashes []byte
	for at := start; at < end; {
		blockStart := at - at%storage.HashBlockBytes
		blockEnd := min(blockStart+storage.HashBlockBytes, h.File.Size)
		if at == blockStart && blockEnd <= end {
			hashes = append(hashes, h.hashAt(at)...)
		} else {
			if err := h.readBlock(ctx, blockStart, blockEnd); err != nil {
				return plan.HashedRange{}, err
			}
			hashes = storage.AppendHash(hashes, h.block[at-blockStart:min(end, blockEnd)-blockStart])
		}
		at = blockEnd
	}
	return plan.HashedRange{Start: start, End: end, Hash: hashOfBlocks(hashes)}, nil
}

func (h *RangeHasher) hashAt(blockStart int64) []byte {
	return h.Blocks[blockStart/storage.HashBlockBytes*storage.HashBytes:][:storage.HashBytes]
}

// readBlock fails if the block has changed, so that a range's hash and the file's hash always describe the same version.
func (h *RangeHasher) readBlock(ctx context.Context, start, end int64) (err error) {
	if h.block != nil && h.blockStart == start {
		return nil
	}
	h.blockStart = start
	h.block, err = ReadRange(ctx, h.File, start, end, h.block)
	if err == nil && !bytes.Equal(storage.AppendHash(nil, h.block), h.hashAt(start)) {
		return edited(h.File)
	}
	return err
}

// ReadRange reads a short range of a file's stored bytes, into buffer if that is large enough.
func ReadRange(ctx context.Context, file plan.File, start, end int64, buffer []byte) ([]byte, error) {
	files, _ := stores.For(file.Location) // Listing has validated the location.
	r, err := files.Open(ctx, file, start, end)
	if err != nil {
		return nil, err
	}
	buffer = slices.Grow(buffer[:0], int(end-start))[:end-start]
	_, err = io.ReadFull(r, buffer)
	return buffer, cmp.Or(r.Close(), err)
}

func edited(file plan.File) error {
	return fmt.Errorf("%s was edited %w", filename.Printable(file.Location), storage.ErrChanged)
}
