package contenthash

import (
	"context"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// A Verifier is an io.Writer that hashes the bytes of a range as a task reads them, and fails if they do not match the
// hash from planning.
type Verifier struct {
	file  plan.File
	Range plan.HashedRange
	// offset is the file offset of the next byte to be written. Passed is set once the whole range has matched.
	offset int64
	Passed bool
	block  xxh3.Hasher
	hashes []byte
}

// FileVerifier returns a Verifier for a whole file, or nil if the file was not hashed.
func FileVerifier(file plan.File) *Verifier {
	if file.Hash == "" {
		return nil
	}
	return &Verifier{file: file, Range: plan.HashedRange{End: file.Size, Hash: file.Hash}}
}

// PieceVerifiers returns a Verifier for each range that a piece depends on, if its file was hashed.
func PieceVerifiers(piece plan.Piece) []*Verifier {
	switch {
	case piece.File.Hash == "":
		return nil
	case piece.Hashes == nil:
		return []*Verifier{FileVerifier(piece.File)}
	case piece.Hashes.Preamble.Hash == "":
		return []*Verifier{{file: piece.File, Range: piece.Hashes.Own}}
	default:
		return []*Verifier{{file: piece.File, Range: piece.Hashes.Own}, {file: piece.File, Range: piece.Hashes.Preamble}}
	}
}

// Restart prepares for the range to be written again from its start.
func (c *Verifier) Restart() {
	c.offset, c.Passed, c.hashes = c.Range.Start, false, c.hashes[:0]
	c.block.Reset()
}

// Write hashes the next bytes, and ignores any beyond the range.
func (c *Verifier) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && c.offset < c.Range.End; {
		blockEnd := min(c.offset-c.offset%storage.HashBlockBytes+storage.HashBlockBytes, c.Range.End)
		n, _ := c.block.Write(rest[:min(int64(len(rest)), blockEnd-c.offset)])
		rest, c.offset = rest[n:], c.offset+int64(n)
		if c.offset == blockEnd {
			hash := c.block.Sum128().Bytes()
			c.hashes = append(c.hashes, hash[:]...)
			c.block.Reset()
		}
		if c.offset == c.Range.End {
			c.Passed = hashOfBlocks(c.hashes) == c.Range.Hash
			if !c.Passed {
				return 0, edited(c.file)
			}
		}
	}
	return len(p), nil
}

// Rehash reads the range itself, and compares it with the hash.
func (c *Verifier) Rehash(ctx context.Context) error {
	hasher, _ := HasherOf(c.file) // The file has a hash, so its store is a Hasher.
	hashes, err := hasher.HashBlocks(ctx, c.file, c.Range.Start, c.Range.End)
	if err == nil && hashOfBlocks(hashes) != c.Range.Hash {
		return edited(c.file)
	}
	return err
}
