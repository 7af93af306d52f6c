package plan

// A Sink says how a stage's records become part files.
type Sink struct {
	Framing Framing `json:"framing,omitzero"`
	// DropKey removes this key, and the separator after it, from each line.
	DropKey *Key  `json:"drop_key,omitempty"`
	Codec   Codec `json:"codec,omitempty"`
	// Table, if set, converts the lines to rows, after DropKey and FolderSeparator have been applied.
	Table *Table `json:"table,omitempty"`
	// FolderSeparator, if set, routes each line to a subfolder. The text before the separator names the folder, and is
	// removed from the line.
	FolderSeparator string `json:"folder_by,omitempty"`
	// OmitEmpty writes no part for a task without records.
	OmitEmpty bool `json:"omit_empty,omitempty"`
	// TaskOutputDir gives every task a folder whose files are published with the parts.
	TaskOutputDir bool `json:"side_files,omitempty"`
}

// A Codec is a compression format. The zero value is none.
type Codec string

// The codecs. Each is also the suffix of its files.
const (
	Gzip  Codec = ".gz"
	Bzip2 Codec = ".bz2"
	Zstd  Codec = ".zst"
	XZ    Codec = ".xz"
	Zlib  Codec = ".deflate"
	// Snappy and LZ4 use Hadoop's block framing, not the stream formats of the same names.
	Snappy Codec = ".snappy"
	LZ4    Codec = ".lz4"
)

// Codec values that occur only in input. Zip and Tar are archives, and Plain means neither compressed nor
// archived.
const (
	LZMA  Codec = ".lzma"
	Zip   Codec = ".zip"
	Tar   Codec = ".tar"
	Plain Codec = "plain"
)
