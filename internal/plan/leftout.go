package plan

import "slices"

// maxLeftOutLines keeps the list small enough for a message and a journal record.
const maxLeftOutLines = 100

// LeftOut is the half-written last lines that a job did not read: the first few, and how many More.
type LeftOut struct {
	Lines []LeftOutLine `json:"lines,omitempty"`
	More  int           `json:"more,omitempty"`
}

// Add lists each line that is not listed yet, or only counts it once the list is full.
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
