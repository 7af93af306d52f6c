package plan

import "slices"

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
