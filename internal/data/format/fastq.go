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

// A fastqParser checks each read's four parts. It drops blank lines between reads.
type fastqParser struct {
	fastqGrouper
	continues bool
	// name is the start of the current read's first line.
	name []byte
}

func (p *fastqParser) AppendLine(dst, line []byte) ([]byte, error) {
	const nameBytes = 100
	wasInRecord, wasInBases := p.InRecord(), p.inBases
	p.continues = !p.StartsRecord(line)
	switch {
	case !p.continues:
		p.name = append(p.name[:0], line[:min(len(line), nameBytes)]...)
	case !wasInRecord && len(bytes.TrimSpace(line)) == 0:
		return dst, nil
	case !wasInRecord:
		return dst, damagedRecord("is not the start of a FASTQ read, such as @name")
	case wasInBases && bytes.HasPrefix(line, []byte("@")):
		return dst, damagedRecord("starts a read, but the read %q has no + line and no qualities", p.name)
	case p.missingQualities < 0:
		return dst, damagedRecord("leaves the read %q with different numbers of bases and qualities", p.name)
	}
	return appendLine(dst, line), nil
}

func (p *fastqParser) Continues() bool { return p.continues }

func (p *fastqParser) End(name string) error {
	if !p.InRecord() {
		return nil
	}
	return Errorf(name, "fetch the file again, or set live = true if it is still being written", "is cut short within its last read, %q", p.name)
}
