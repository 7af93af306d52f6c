package splitter

import (
	"math"
	"slices"

	"sluice/internal/data/input"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// Unless it has a split_size, an incremental job packs new files loosely, so that a change to one file reruns few others.
const (
	// Up to maxUnpackedFiles new files get a task each. More files share about that many tasks, or one for each slot if
	// that is more.
	maxUnpackedFiles = 64
	// Files from different folders or inputs, such as different days, do not share a task if there are at most maxGroups
	// groups.
	maxGroups = 512
	// An unterminated last line may be continued later. If that would rerun more than minBytesBeforeLastLine, the last
	// lastLineBytes of the file get their own task.
	minBytesBeforeLastLine = 64 << 10
	lastLineBytes          = 4 << 10
)

// cutAroundKept chooses a file's cuts in a run that may reuse work. It repeats the cuts of the pieces that are kept
// from the previous run, and adds new cuts only in the gaps between them.
func (d fileSet) cutAroundKept(f *input.FileSplit, i int, rule splitRule, cutsLeft *int64) error {
	p := d.matches[i]
	rule.Pack = false // Make a file's cuts independent of other files.
	if len(p.kept) == 0 {
		err := d.chooseCuts(f, d.blockSizes[i], rule, 0, cutsLeft)
		d.cutBeforeLastLine(f, p)
		return err
	}
	f.KeepCuts = !p.unchanged || p.previous.Location != 0
	if p.unchanged {
		f.Cuts = slices.Clone(p.previous.Cuts)
		return nil
	}
	var covered int64
	end := input.StoredEnd(f.File)
	for _, piece := range append(slices.Clone(p.kept), pieceLayout{Start: end, End: end}) {
		if gap := piece.Start - covered; gap > 0 {
			*cutsLeft -= gap / rule.size
			if *cutsLeft < 0 {
				return input.TooManyCutsError()
			}
			for _, cut := range rule.cuts(gap, 0) {
				f.Cuts = append(f.Cuts, covered+cut)
			}
			f.Cuts = append(f.Cuts, piece.Start)
		}
		f.Cuts, covered = append(f.Cuts, piece.End), piece.End
	}
	f.Cuts = slices.DeleteFunc(f.Cuts, func(cut int64) bool { return cut >= end })
	if covered := p.kept[len(p.kept)-1].End; covered < end {
		d.cutBeforeLastLine(f, p)
	}
	return nil
}

func (d fileSet) cutBeforeLastLine(f *input.FileSplit, p fileMatch) {
	var lastCut int64
	if len(f.Cuts) > 0 {
		lastCut = f.Cuts[len(f.Cuts)-1]
	}
	if p.unterminated && d.packsLoosely() && len(d.files) <= maxUnpackedFiles && f.File.Size-lastCut > minBytesBeforeLastLine {
		f.Cuts = append(f.Cuts, f.File.Size-lastLineBytes)
	}
}

func (d fileSet) packsLoosely() bool {
	return d.incremental && d.Splitting.Size == 0 && d.Splitting.Lines == 0
}

// needsOwnTask reports whether a file should not be packed with others. When a file grows its whole task reruns, so a file
// that may grow gets its own task if it is large enough.
func (d fileSet) needsOwnTask(f input.FileSplit, p fileMatch) bool {
	if len(f.Pieces) > 1 {
		return true
	}
	hasChanged := p.previous != nil && !p.unchanged
	return input.CanHashPieces(f.File, d.Format) && f.File.Size >= smallPieceBytes && (hasChanged || len(d.files) <= maxGroups)
}

// packAroundKept groups pieces into splits in a run that may reuse work. The pieces of a split that is kept from the
// previous run stay together, with nothing added.
func (d fileSet) packAroundKept(files []input.FileSplit, rule splitRule, mapSlots int64) []plan.Split {
	together := splitRule{Splitting: d.Splitting, size: math.MaxInt64}
	together.Size = 0
	loosely := d.packsLoosely()
	mostInPack, byGroup := d.packLimits(mapSlots)
	p, wasKept := packer{settings: d.Format}, false
	for n, file := range files {
		if n > 0 {
			last := files[n-1]
			p.closed = p.closed || !storage.SameRoot(last.File.Location, file.File.Location)
			if len(d.matches[n].kept) == 0 {
				alone := d.needsOwnTask(file, d.matches[n]) || d.needsOwnTask(last, d.matches[n-1])
				p.closed = p.closed || file.Isolated || last.Isolated || loosely && (alone || byGroup && d.startsGroup(n))
			}
		}
		kept := d.matches[n].kept
		for i, piece := range file.Pieces {
			for len(kept) > 0 && kept[0].Start < piece.Start { // Skip a kept piece that no longer exists, because text was appended to its unterminated last line.
				kept = kept[1:]
			}
			isKept := len(kept) > 0 && kept[0].Start == piece.Start
			if isKept {
				p.rule, p.closed = together, p.closed || !wasKept || kept[0].Position == 0
				kept = kept[1:]
			} else {
				isFull := loosely && len(p.splits) > 0 && len(p.splits[len(p.splits)-1].Pieces) >= mostInPack
				p.rule, p.closed = rule, p.closed || wasKept || isFull
			}
			p.add(piece, i == 0, file.HeaderOf(i))
			wasKept = isKept
		}
	}
	return p.splits
}

// packLimits returns how many new files may share a task, and whether there are few enough groups to keep them apart.
func (d fileSet) packLimits(mapSlots int64) (mostInPack int, byGroup bool) {
	var fresh, groups int64
	for i, p := range d.matches {
		if len(p.kept) == 0 {
			fresh++
		}
		if d.startsGroup(i) {
			groups++
		}
	}
	return int(ceilDiv(fresh, max(maxUnpackedFiles, mapSlots))), groups <= maxGroups
}

func (d fileSet) startsGroup(at int) bool {
	_, startsEntry := slices.BinarySearch(d.entryStarts, at)
	file := d.files[at]
	return at == 0 || startsEntry || file.Content == "" && storage.Parent(file.Location) != storage.Parent(d.files[at-1].Location)
}
