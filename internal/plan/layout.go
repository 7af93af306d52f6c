package plan

// A Piece is the range of one file that a split reads, from Start up to End in the file as it is stored, before any
// decompression. Split planning puts both ends on record boundaries.
type Piece struct {
	File  File  `json:"file"`
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end"`
	// Exact is the true range if Start and End are only estimates. Its offsets count bytes after decompression, and
	// also after conversion to UTF-8 if the character encoding cannot be decoded from the middle of a file.
	Exact *Extent `json:"exact,omitempty"`
	// Restart, if set, is a point at or before the piece's start from which the file can be decompressed. Without
	// Exact, it is the start of a zstd frame, and the piece is the blocks that start from Start up to End.
	Restart *Restart `json:"restart,omitempty"`
	// CREnded is set if the file ends its lines with CR alone. That cannot be detected from a single piece.
	CREnded bool `json:"cr_ended,omitempty"`
	// Hashes is set if the piece's cache key covers only some ranges of the file.
	Hashes *PieceHashes `json:"hashes,omitempty"`
}

// A Restart is a point from which a compressed file can be decompressed, as offsets in the file and in its text.
type Restart struct {
	Stored int64 `json:"stored"`
	Text   int64 `json:"text"`
	// The rest is set for a point inside a gzip member: how many bits of the stored byte belong to the block before,
	// the text that later blocks may refer back to, and the CRC-32 and size of the member's text so far.
	Bit         uint8  `json:"bit,omitempty"`
	Window      []byte `json:"window,omitempty"`
	Checksum    uint32 `json:"checksum,omitempty"`
	MemberBytes uint32 `json:"member_bytes,omitempty"`
}

// PieceHashes cover a piece's own bytes and, except in a file's first piece, the file's preamble: its byte-order
// mark, title lines and header.
type PieceHashes struct {
	Own      HashedRange `json:"own"`
	Preamble HashedRange `json:"preamble,omitzero"`
}

// A HashedRange is the hash of a file's stored bytes from Start up to End, at the time of listing.
type HashedRange struct {
	Start int64  `json:"start,omitempty"`
	End   int64  `json:"end"`
	Hash  string `json:"hash"`
}

// An Extent is the bytes from Start up to End.
type Extent struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// A Split is the input of one map task.
type Split struct {
	// Source is an index into the stage's sources.
	Source int     `json:"source,omitempty"`
	Pieces []Piece `json:"pieces"`
	// FromStage is set if the pieces belong to an earlier stage's parts, and not to external input.
	FromStage bool `json:"from_stage,omitempty"`
	// Header is a header row that the mapper receives, and that must be dropped if the mapper prints it.
	Header []byte `json:"header,omitempty"`
	// Hosts are the machines that store the split locally, best first, and Racks their racks, such as "/rack1".
	// Both are hints for locality, and empty if the store has none.
	Hosts []string `json:"hosts,omitempty"`
	Racks []string `json:"racks,omitempty"`
}

// Size is the number of stored bytes that the split covers.
func (s Split) Size() int64 {
	var size int64
	for _, piece := range s.Pieces {
		size += piece.End - piece.Start
	}
	return size
}

// A Layout is a stage divided into tasks. A map's number is the index of its split.
type Layout struct {
	Splits []Split `json:"splits"`
	// Reducers is zero for a stage without a shuffle.
	Reducers int `json:"reducers,omitempty"`
	// Sides lists the files of each side input, in the order of Stage.Sides.
	Sides [][]SideFile `json:"sides,omitempty"`
	// Bounds holds the smallest key of each partition except the first, if the shuffle has a total order.
	Bounds [][]byte `json:"bounds,omitempty"`
	// Kept maps each split of a loop-invariant source to the same split's index in the previous round, so that its map
	// output can be reused.
	Kept map[int]int `json:"kept,omitempty"`
	// Reuse holds the stage's cache keys.
	Reuse *Reuse `json:"reuse,omitempty"`
	// LeftOut lists the partly written last lines that no split reads. The manifest records them.
	LeftOut []LeftOutLine `json:"left_out,omitempty"`
	// Files and Bytes are the count and stored size of the stage's external input files.
	Files    int      `json:"files"`
	Bytes    int64    `json:"bytes"`
	Warnings []string `json:"warnings,omitempty"`
}

// A SideFile is one file of a side input. Name is its path within the side input's folder, after decompression.
type SideFile struct {
	File  File   `json:"file"`
	Codec Codec  `json:"codec,omitempty"`
	Name  []byte `json:"name"`
}

// A Part is an output file that an attempt wrote to staging. It is published only if that attempt's result is the one
// used.
type Part struct {
	// Name is the file's path within the output, and Staged its path within the staging folder.
	Name     string `json:"name"`
	Staged   string `json:"staged"`
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"`
	// Content is the SHA-256 of the file. It is set only in an incremental job.
	Content string `json:"content,omitempty"`
	// Kind is set for a file that is published beside the job's result.
	Kind PartKind `json:"kind,omitempty"`
}

// SkippedFolder is the name prefix of the Parts that list skipped lines. They are published from every stage.
const SkippedFolder = "_skipped/"
