package format

import (
	"bytes"

	"sluice/internal/plan"
)

// A fastqGrouper counts bases and qualities, because both may be wrapped and a quality line may start with "@" or "+".
type fastqGrouper struct {
	inBases, inQualities bool
	missingQualities     int
}

func newFASTQGrouper(plan.Format) Grouper { return &fastqGrouper{} }

func (f *fastqGrouper) StartsRecord(line []byte) bool {
	switch {
	case f.inQualities:
		f.missingQualities -= len(line)
		f.inQualities = f.missingQualities > 0
	case f.inBases && bytes.HasPrefix(line, []byte("+")):
		f.inBases, f.inQualities = false, true
	case f.inBases:
		f.missingQualities += len(line)
	case bytes.HasPrefix(line, []byte("@")):
		f.inBases, f.missingQualities = true, 0
		return true
	}
	return false
}

func (f *fastqGrouper) InRecord() bool { return f.inBases || f.inQualities }

func (*fastqGrouper) Needs() Context { return AllLines }
