package input

import (
	"math"
	"slices"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// Unless it has a split_size, an incremental job packs new files loosely.
const (
	// Up to so many new files each get a task, so that one can later go without taking others along.
	// More of them share about as many.
	loneFiles = 64
	// Files of different folders or entries, such as days, are kept apart, up to so many of those.
	mostGroups = 512
	// A last line that lacks its newline may be continued. If so many bytes of its piece would then be
	// mapped again, the file's last lastLineBytes get a task of their own.
	leastBeforeLastLine = 64 << 10
	lastLineBytes       = 4 << 10
)

// cutAroundKept is chooseCuts for a file with a past: it gets the cuts of its kept pieces, and new
// ones only in the gaps between those.
func (d dataSet) cutAroundKept(f *cutFile, i int, rule splitRule, room *int64) error {
	p := d.pasts[i]
	rule.Pack = false // A file's cuts then depend on no other file.
	if len(p.kept) == 0 {
		err := d.chooseCuts(f, d.blockSizes[i], rule, 0, room)
		d.cutBeforeLastLine(f, p)
		return err
	}
	f.hasOldCuts = !p.unchanged || p.record.location != 0
	if p.unchanged {
		f.cuts = slices.Clone(p.record.cuts)
		return nil
	}
	var covered int64
	end := storedEnd(f.file)
	for _, piece := range append(slices.Clone(p.kept), pieceRecord{start: end, end: end}) {
		if gap := piece.start - covered; gap > 0 {
			*room -= gap / rule.size
			if *room < 0 {
				return tooManyCuts()
			}
			for _, cut := range rule.cuts(gap, 0) {
				f.cuts = append(f.cuts, covered+cut)
			}
			f.cuts = append(f.cuts, piece.start)
		}
		f.cuts, covered = append(f.cuts, piece.end), piece.end
	}
	f.cuts = slices.DeleteFunc(f.cuts, func(cut int64) bool { return cut >= end })
	if covered := p.kept[len(p.kept)-1].end; covered < end {
		d.cutBeforeLastLine(f, p)
	}
	return nil
}

func (d dataSet) cutBeforeLastLine(f *cutFile, p past) {
	var lastCut int64
	if len(f.cuts) > 0 {
		lastCut = f.cuts[len(f.cuts)-1]
	}
	if p.unended && d.packsLoosely() && len(d.files) <= loneFiles && f.file.Size-lastCut > leastBeforeLastLine {
		f.cuts = append(f.cuts, f.file.Size-lastLineBytes)
	}
}

func (d dataSet) packsLoosely() bool {
	return d.keepsApart && d.Splitting.Size == 0 && d.Splitting.Lines == 0
}

// standsAlone reports whether a file should share no task in a loose packing. A file that grows
// would have its whole pack mapped again, so those that may grow and are worth a task get one.
func (d dataSet) standsAlone(f cutFile, p past) bool {
	if len(f.pieces) > 1 {
		return true
	}
	hasChanged := p.record != nil && !p.unchanged
	return mayHaveRanges(f.file, d.Format) && f.file.Size >= smallPieceBytes && (hasChanged || len(d.files) <= mostGroups)
}

// packAroundKept is pack for a set with pasts: the pieces of a kept split go together, and take no others.
func (d dataSet) packAroundKept(files []cutFile, rule splitRule) []plan.Split {
	together := splitRule{Splitting: d.Splitting, size: math.MaxInt64}
	together.Size = 0
	loosely := d.packsLoosely()
	mostInPack, byGroup := d.looseness()
	p, wasKept := packer{format: d.Format}, false
	for n, file := range files {
		if n > 0 {
			last := files[n-1]
			p.closed = p.closed || !storage.SameRoot(last.file.Location, file.file.Location)
			if len(d.pasts[n].kept) == 0 {
				alone := d.standsAlone(file, d.pasts[n]) || d.standsAlone(last, d.pasts[n-1])
				p.closed = p.closed || file.apart || last.apart || loosely && (alone || byGroup && d.startsGroup(n))
			}
		}
		kept := d.pasts[n].kept
		for i, piece := range file.pieces {
			for len(kept) > 0 && kept[0].start < piece.Start { // Its last line has since been made longer.
				kept = kept[1:]
			}
			isKept := len(kept) > 0 && kept[0].start == piece.Start
			if isKept {
				p.rule, p.closed = together, p.closed || !wasKept || kept[0].position == 0
				kept = kept[1:]
			} else {
				isFull := loosely && len(p.splits) > 0 && len(p.splits[len(p.splits)-1].Pieces) >= mostInPack
				p.rule, p.closed = rule, p.closed || wasKept || isFull
			}
			p.add(piece, i == 0, file.headerOf(i))
			wasKept = isKept
		}
	}
	return p.splits
}

// looseness gives how many new files may share a task, and whether groups are few enough to keep apart.
func (d dataSet) looseness() (mostInPack int, byGroup bool) {
	var fresh, groups int64
	for i, p := range d.pasts {
		if len(p.kept) == 0 {
			fresh++
		}
		if d.startsGroup(i) {
			groups++
		}
	}
	return int(ceilDiv(fresh, loneFiles)), groups <= mostGroups
}

func (d dataSet) startsGroup(at int) bool {
	_, startsEntry := slices.BinarySearch(d.entryStarts, at)
	file := d.files[at]
	return at == 0 || startsEntry || file.Content == "" && storage.Parent(file.Location) != storage.Parent(d.files[at-1].Location)
}
