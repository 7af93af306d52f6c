package input

import (
	"bytes"
	"context"
	"slices"

	"sluice/internal/data/format"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
)

// HashPieces gives each piece of a hashed, uncompressed text file hashes of its own, so that the piece's cache key
// stays the same when the file grows. The blocks argument is the file's result from contenthash.HashFiles.
func (s *Inspector) HashPieces(ctx context.Context, f *FileSplit, blocks []byte) error {
	isExact := func(piece plan.Piece) bool { return piece.Exact != nil }
	if !CanHashPieces(f.File, s.declared) || slices.ContainsFunc(f.Pieces, isExact) {
		return nil
	}
	return s.withFile(f.File, func() error {
		seekable, err := s.openToSplit(ctx)
		if err != nil || !seekable || s.Codec != "" {
			return err
		}
		if _, err := s.skipPreamble(); err != nil {
			return err
		}
		hasher := contenthash.RangeHasher{File: f.File, Blocks: blocks}
		var preamble plan.HashedRange // The byte-order mark, title and header affect how later pieces are read.
		if len(f.Pieces) > 1 {
			preamble, err = hasher.HashRange(ctx, 0, min(max(s.Offset, charset.MaxBOMBytes), f.File.Size))
		}
		for i := 0; i < len(f.Pieces) && err == nil; i++ {
			piece := &f.Pieces[i]
			var own plan.HashedRange
			own, err = hasher.HashRange(ctx, piece.Start, max(piece.Start, min(piece.End, StoredEnd(f.File))))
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

// CanHashPieces reports whether a file was hashed, and is uncompressed text as far as is known.
func CanHashPieces(file plan.File, settings plan.Format) bool {
	return file.Hash != "" && file.Size > 0 && settings.Kind != plan.PathsFormat && unpack.CodecOf(file, settings) == "" && !isDecoded(file, settings)
}

// StoredEnd returns where a file's last complete record ends, as an offset in the file before decompression.
func StoredEnd(file plan.File) int64 {
	if cutoff := file.Reading.Cutoff; cutoff != nil {
		return cutoff.Stored
	}
	return file.Size
}

// unhashEmptyEnds removes the hashes of each piece that ends in an empty row or, under the columns key, in what may be
// a row of totals. Such a row is treated differently at the end of a table. So the piece's records depend on what
// follows it, and its own bytes cannot identify them.
func (s *Inspector) unhashEmptyEnds(ctx context.Context, f *FileSplit) error {
	const endBytes = 4 << 10
	mayHaveTotals := s.searchesForHeader() && s.Comma != nil
	if !mayHaveTotals && (!s.settings.CheckTables || s.declared.Kind != plan.CSVFormat) {
		return nil
	}
	for i := range f.Pieces {
		piece := &f.Pieces[i]
		if err := s.openStored(ctx, max(piece.Start, piece.End-endBytes), piece.End); err != nil {
			return err
		}
		if err := s.Fill(); err != nil {
			return err
		}
		blanks := " \t\r\n" + format.DOSEndOfFile
		if mayHaveTotals {
			blanks += string(s.Comma)
		}
		end := bytes.TrimRight(s.Window, blanks)
		lastRow := end[bytes.LastIndexAny(end, "\r\n")+1:]
		if len(bytes.Trim(lastRow, " \t"+string(s.Comma))) == 0 || mayHaveTotals && bytes.Contains(bytes.ToLower(lastRow), []byte("total")) {
			piece.Hashes = nil
		}
	}
	return nil
}
