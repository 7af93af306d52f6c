package plan

import (
	"encoding/json"
	"slices"
	"unicode/utf8"
)

// A File is one input or intermediate file, as it was when it was listed.
type File struct {
	Location string `json:"location"`
	Size     int64  `json:"size"`
	// Pin identifies this version of the file, for example by its ETag. The store checks it on every read.
	Pin string `json:"pin,omitempty"`
	// URL is where to request an HTTP file, if that is not Location. Its password and query are encrypted.
	URL string `json:"url,omitempty"`
	// Content is the SHA-256 of a file that an earlier stage wrote, copied from its Part.
	Content string `json:"content,omitempty"`
	// Hash is the content hash of an external input file, if split planning computed one.
	Hash string `json:"hash,omitempty"`
	// Reading holds what split planning detected about how to read the file.
	Reading Reading `json:"reading,omitzero"`
}

// Path returns the file's location, followed by the member's path if one member of an archive is read.
func (f File) Path() string {
	if members := f.Reading.Members; members != nil && len(members.Name) > 0 {
		return f.Location + "/" + string(members.Name)
	}
	return f.Location
}

// A Reading holds the facts needed to read a file that follow from neither its name nor the source's Format.
type Reading struct {
	// Packing is the outermost codec or archive type, or Plain. It is set only if the file's name suggests
	// another.
	Packing Codec `json:"packing,omitempty"`
	// Format is set if the first bytes show the file to be in a format that is not text.
	Format FormatKind `json:"format,omitempty"`
	// Members is set if only some members of an archive are read.
	Members *Members `json:"members,omitempty"`
	// Cutoff is set if the file's last record was still being written.
	Cutoff *Cutoff `json:"cutoff,omitempty"`
	// Published is set if the file is a CSV table listed in another job's manifest. Its first row is then known to be
	// the header, so there is no search for title lines.
	Published bool `json:"published,omitempty"`
	// Unquoted is set if the file is CSV whose unnecessary quotes must be removed.
	Unquoted bool `json:"unquoted,omitempty"`
}

// Members is a range of an archive's members, from First to Last. Each end is a path of indexes through nested
// archives: [2, 0] is the first member of the archive that is the third member of the file.
type Members struct {
	// Name is the member's path, if there is only one.
	Name  []byte `json:"name,omitempty"`
	First []int  `json:"first"`
	Last  []int  `json:"last"`
}

// A Cutoff is where reading must stop: at offset Stored in the file or offset Text in its decompressed content,
// whichever comes first.
type Cutoff struct {
	Stored int64 `json:"stored"`
	Text   int64 `json:"text"`
}

// fileJSON is a File's JSON form. A JSON string cannot hold invalid UTF-8, so such a location is repeated in Raw.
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
	*f = File(stored.fileFields)
	if stored.Raw != nil {
		f.Location = string(stored.Raw)
	}
	return err
}

// maxLeftOutLines keeps the list small enough for a message and a journal record.
const maxLeftOutLines = 100

// LeftOut lists the partly written last lines that a job skipped. More counts those that did not fit in Lines.
type LeftOut struct {
	Lines []LeftOutLine `json:"lines,omitempty"`
	More  int           `json:"more,omitempty"`
}

// Add appends each line that is not yet listed. Once the list is full it only counts them.
func (l *LeftOut) Add(lines ...LeftOutLine) {
	for _, line := range lines {
		switch {
		case slices.Contains(l.Lines, line): // Two steps read the same file.
		case len(l.Lines) < maxLeftOutLines:
			l.Lines = append(l.Lines, line)
		default:
			l.More++
		}
	}
}

// A LeftOutLine is a last line that was skipped because it was still being written. In a compressed file, Offset
// and Bytes count decompressed bytes.
type LeftOutLine struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"`
}
