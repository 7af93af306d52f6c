package input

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

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// The hash of a range of a file is the hash of its blocks' hashes, with the first and the last
// block cut to the range. So one pass over a file, on all cores, gives the hash of the whole, and
// that of any range then costs two more blocks.

func hashOfBlocks(blockHashes []byte) string {
	return hex.EncodeToString(storage.AppendHash(nil, blockHashes))
}

// hasherOf gives the store of a listed file, if it can hash.
func hasherOf(file plan.File) (storage.Hasher, bool) {
	files, _ := stores.For(file.Location)
	hasher, ok := files.(storage.Hasher)
	return hasher, ok
}

// hashFiles sets the Hash of the files with the chosen indexes, and gives their blocks' hashes by index.
func hashFiles(ctx context.Context, files []plan.File, chosen []int) (map[int][]byte, error) {
	const (
		chunkBytes   = 64 * storage.HashBlockBytes
		leastWorkers = 4 // They may wait for a disk or a node.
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
			hasher, _ := hasherOf(files[c.file])
			hashes, err := hasher.HashBlocks(groupCtx, files[c.file], c.start, c.start+chunkBytes)
			copy(blocks[c.file][c.start/storage.HashBlockBytes*storage.HashBytes:], hashes)
			return classify(files[c.file], err)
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

// A rangeHasher gives the hashes of ranges of a file, as it was when hashFiles read it.
type rangeHasher struct {
	file   plan.File
	blocks []byte
	// block is the last one that was read, which starts at blockStart.
	block      []byte
	blockStart int64
}

func (h *rangeHasher) hashRange(ctx context.Context, start, end int64) (plan.HashedRange, error) {
	var hashes []byte
	for at := start; at < end; {
		blockStart := at - at%storage.HashBlockBytes
		blockEnd := min(blockStart+storage.HashBlockBytes, h.file.Size)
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

func (h *rangeHasher) hashAt(blockStart int64) []byte {
	return h.blocks[blockStart/storage.HashBlockBytes*storage.HashBytes:][:storage.HashBytes]
}

// readBlock fails if the block has changed, or else a range and the whole could be of different versions.
func (h *rangeHasher) readBlock(ctx context.Context, start, end int64) (err error) {
	if h.block != nil && h.blockStart == start {
		return nil
	}
	h.blockStart = start
	h.block, err = readRange(ctx, h.file, start, end, h.block)
	if err == nil && !bytes.Equal(storage.AppendHash(nil, h.block), h.hashAt(start)) {
		return edited(h.file)
	}
	return err
}

// readRange reads a few stored bytes, into buffer if that is large enough.
func readRange(ctx context.Context, file plan.File, start, end int64, buffer []byte) ([]byte, error) {
	files, _ := stores.For(file.Location) // It was listed.
	r, err := files.Open(ctx, file, start, end)
	if err != nil {
		return nil, err
	}
	buffer = slices.Grow(buffer[:0], int(end-start))[:end-start]
	_, err = io.ReadFull(r, buffer)
	return buffer, cmp.Or(r.Close(), err)
}

func edited(file plan.File) error {
	return fmt.Errorf("%s was edited %w", printable(file.Location), storage.ErrChanged)
}

// hashPieces gives each piece of a hashed file its Hashes, if the file is text that can be entered
// at any record. The piece then keeps its identity while the file grows.
func (s *surveyor) hashPieces(ctx context.Context, f *cutFile, blocks []byte) error {
	isExact := func(piece plan.Piece) bool { return piece.Exact != nil }
	if !mayHaveRanges(f.file, s.declared) || slices.ContainsFunc(f.pieces, isExact) {
		return nil
	}
	return s.with(f.file, func() error {
		seekable, err := s.openToCut(ctx)
		if err != nil || !seekable || s.packing != "" {
			return err
		}
		if _, err := s.skipPreamble(); err != nil {
			return err
		}
		hasher := rangeHasher{file: f.file, blocks: blocks}
		var preamble plan.HashedRange // A mark, a title or a header decides how later pieces are read.
		if len(f.pieces) > 1 {
			preamble, err = hasher.hashRange(ctx, 0, min(max(s.offset, markBytes), f.file.Size))
		}
		for i := 0; i < len(f.pieces) && err == nil; i++ {
			piece := &f.pieces[i]
			var own plan.HashedRange
			own, err = hasher.hashRange(ctx, piece.Start, max(piece.Start, min(piece.End, storedEnd(f.file))))
			piece.Hashes, piece.CREnded = &plan.PieceHashes{Own: own}, s.crEnded
			if piece.Start > 0 {
				piece.Hashes.Preamble = preamble
			}
		}
		if err != nil {
			return err
		}
		return s.unhashEmptyEnds(ctx, f)
	})
}

func mayHaveRanges(file plan.File, format plan.Format) bool {
	return file.Hash != "" && file.Size > 0 && format.Kind != plan.PathsFormat && packingOf(file, format) == ""
}

// storedEnd is the stored byte at which a file's records end.
func storedEnd(file plan.File) int64 {
	if cutoff := file.Reading.Cutoff; cutoff != nil {
		return cutoff.Stored
	}
	return file.Size
}
