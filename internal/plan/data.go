package plan

// A File is one file of a data set, as it was when it was listed.
type File struct {
	Location string `json:"location"`
	Size     int64  `json:"size"`
	// Pin identifies this version of the file to its store, which checks it when reading.
	Pin string `json:"pin,omitempty"`
}

// A Piece is the records of a file that start in the bytes from Start up to End.
type Piece struct {
	File  File  `json:"file"`
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end"`
}

// A Split is one map's input.
type Split struct {
	// Source is an index into the stage's sources.
	Source int     `json:"source,omitempty"`
	Pieces []Piece `json:"pieces"`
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
	// Files and Bytes measure the stage's input as it is stored.
	Files    int      `json:"files"`
	Bytes    int64    `json:"bytes"`
	Warnings []string `json:"warnings,omitempty"`
}

// A Part is a file that an attempt staged, to be published if the attempt wins.
type Part struct {
	// Name is the file's path within the output, and Staged its path within the staging folder.
	Name     string `json:"name"`
	Staged   string `json:"staged"`
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"`
}
