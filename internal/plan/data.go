package plan

import (
	"encoding/json"
	"unicode/utf8"
)

// A File is one file of a data set, as it was when it was listed.
type File struct {
	Location string `json:"location"`
	Size     int64  `json:"size"`
	// Pin identifies this version of the file to its store, which checks it when reading.
	Pin string `json:"pin,omitempty"`
	// Content is that of the Part that the file is.
	Content string `json:"content,omitempty"`
	// Hash is that of all the bytes of an outside file, if planning read them.
	Hash string `json:"hash,omitempty"`
	// Reading is what planning has found out about an input file.
	Reading Reading `json:"reading,omitzero"`
}

// Path is the file's location and, where one member of an archive is read, that member's path after a slash.
func (f File) Path() string {
	if members := f.Reading.Members; members != nil && len(members.Name) > 0 {
		return f.Location + "/" + string(members.Name)
	}
	return f.Location
}

// A Reading says how to read a file, beyond what its name and Format do.
type Reading struct {
	// Packing is the outermost compression or archive, or Plain, where the name says otherwise.
	Packing Codec `json:"packing,omitempty"`
	// Members is set where only some of an archive is read.
	Members *Members `json:"members,omitempty"`
	// Cutoff is set where the file's last record was still being written.
	Cutoff *Cutoff `json:"cutoff,omitempty"`
	// Unquoted is set where planning found that CSV must lose the quotes that it does not need.
	Unquoted bool `json:"unquoted,omitempty"`
}

// Members are those of an archive from First to Last. Each of the two holds a member's number in
// the archive and, if that member is an archive itself, a number within it, and so on.
type Members struct {
	// Name is the member's path, if there is only one.
	Name  []byte `json:"name,omitempty"`
	First []int  `json:"first"`
	Last  []int  `json:"last"`
}

// A Cutoff ends a file's records at a stored byte or at a byte of its text, whichever comes first.
type Cutoff struct {
	Stored int64 `json:"stored"`
	Text   int64 `json:"text"`
}

// fileJSON keeps a location that is not UTF-8, which a JSON string cannot hold, in Raw.
type fileJSON struct {
	fileFields
	Raw []byte `json:"raw_location,omitempty"`
}

type fileFields File

// MarshalJSON implements json.Marshaler.
func (f File) MarshalJSON() ([]byte, error) {
	stored := fileJSON{fileFields: fileFields(f)}
	if !utf8.ValidString(f.Location) {
		stored.Raw = []byte(f.Location)
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *File) UnmarshalJSON(text []byte) error {
	var stored fileJSON
	err := json.Unmarshal(text, &stored)
	if *f = File(stored.fileFields); stored.Raw != nil {
		f.Location = string(stored.Raw)
	}
	return err
}

// A Piece is the records in a file's stored bytes from Start up to End. Any piece but a whole file
// comes from planning, which finds where records start.
type Piece struct {
	File  File  `json:"file"`
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end"`
	// Exact is set where Start and End are only near the piece's records. It counts bytes after
	// decompression, and after decoding too if the encoding cannot be entered midway.
	Exact *Extent `json:"exact,omitempty"`
	// CREnded tells a part of a file that the whole has CRs, and no LF but at its very end.
	CREnded bool `json:"cr_ended,omitempty"`
	// Hashes is set where the piece depends on only some ranges of a hashed file.
	Hashes *PieceHashes `json:"hashes,omitempty"`
}

// PieceHashes cover a piece's own bytes and, unless it is the first, the file's mark, title and header.
type PieceHashes struct {
	Own      HashedRange `json:"own"`
	Preamble HashedRange `json:"preamble,omitzero"`
}

// A HashedRange is a file's stored bytes from Start up to End, as planning found them.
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

// A Split is one map's input.
type Split struct {
	// Source is an index into the stage's sources.
	Source int     `json:"source,omitempty"`
	Pieces []Piece `json:"pieces"`
	// FromStage says that the pieces are of the job's own parts, not of its outside input.
	FromStage bool `json:"from_stage,omitempty"`
	// Header is set where the header that the mapper is given must not be among the map's output.
	Header []byte `json:"header,omitempty"`
	// Hosts name the machines whose own disks hold the split, best first, and Racks their racks,
	// such as "/rack1". Both are hints, and empty where the store has no such notion.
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

// A Layout is a stage cut into tasks. A map's number is its split's index.
type Layout struct {
	Splits []Split `json:"splits"`
	// Reducers is zero for a stage without a shuffle.
	Reducers int `json:"reducers,omitempty"`
	// Sides are the files of each of the stage's sides, in the plan's order.
	Sides [][]SideFile `json:"sides,omitempty"`
	// Bounds are the least key of each partition but the first, where the shuffle has a Total order.
	Bounds [][]byte `json:"bounds,omitempty"`
	// Kept gives, for each split of a steady source, its map's number in the round before.
	Kept map[int]int `json:"kept,omitempty"`
	// Reuse is set in an incremental job.
	Reuse *Reuse `json:"reuse,omitempty"`
	// LeftOut are the half-written last lines that no split holds. The manifest records them.
	LeftOut []LeftOutLine `json:"left_out,omitempty"`
	// Files and Bytes measure the stage's outside input as it is stored.
	Files    int      `json:"files"`
	Bytes    int64    `json:"bytes"`
	Warnings []string `json:"warnings,omitempty"`
}

// A LeftOutLine is the end of an input file that was still being written: Bytes bytes from Offset on.
// Those of a compressed file count its text.
type LeftOutLine struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"`
}

// A SideFile is a file of a side, and its path within the side's folder once it is decompressed.
type SideFile struct {
	File  File   `json:"file"`
	Codec Codec  `json:"codec,omitempty"`
	Name  []byte `json:"name"`
}

// A Part is a file that an attempt staged, to be published if the attempt wins.
type Part struct {
	// Name is the file's path within the output, and Staged its path within the staging folder.
	Name     string `json:"name"`
	Staged   string `json:"staged"`
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"`
	// Content is, in an incremental job, the SHA-256 of the file.
	Content string `json:"content,omitempty"`
}

// Packings that are only read. Zip and Tar are archives, and Plain is the lack of any.
const (
	LZMA  Codec = ".lzma"
	Zip   Codec = ".zip"
	Tar   Codec = ".tar"
	Plain Codec = "plain"
)
