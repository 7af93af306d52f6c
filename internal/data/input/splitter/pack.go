package splitter

import (
	"cmp"
	"context"
	"slices"

	"sluice/internal/storage/stores"

	"sluice/internal/data/input"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// A fileSet is a source with its listed files. The slices and maps below are indexed like files.
type fileSet struct {
	plan.Source
	// source is the index of the source in its stage. fromStage is set if the files are an earlier stage's parts.
	source    int
	fromStage bool
	files     []plan.File
	// blockSizes holds HDFS block sizes, or zeros.
	blockSizes []int64
	// modified holds modification times in Unix nanoseconds.
	modified []int64
	bytes    int64
	// entryStarts holds the index of the first file of each of the source's inputs.
	entryStarts []int
	blockHashes map[int][]byte
	// matches relates each file to the previous run. It is set only in a run that may reuse work.
	matches     []fileMatch
	incremental bool
	// continuous is set for a run under --watch or on_input.
	continuous bool
}

func (d *fileSet) addInput(listed []storage.Info) {
	d.entryStarts, d.files = append(d.entryStarts, len(d.files)), slices.Grow(d.files, len(listed))
	for _, info := range listed {
		d.files, d.bytes = append(d.files, info.File), d.bytes+info.Size
		d.blockSizes, d.modified = append(d.blockSizes, info.BlockSize), append(d.modified, info.ModTime.UnixNano())
	}
}

// split returns the set's splits, and adds them to record unless that is nil.
func (d fileSet) split(ctx context.Context, l workload, record *sourceLayout) (splits []plan.Split, err error) {
	rule := d.rule(l)
	files := make([]input.FileSplit, len(d.files))
	var before int64
	cutsLeft := int64(input.MaxCuts)
	for i, file := range d.files {
		files[i].File, files[i].NoPass = file, d.incremental // Each later run would repeat the pass, even to reuse the file's maps.
		if d.matches != nil {
			err = d.cutAroundKept(&files[i], i, rule, &cutsLeft)
		} else {
			err = d.chooseCuts(&files[i], d.blockSizes[i], rule, before, &cutsLeft)
		}
		if err != nil {
			return nil, err
		}
		before += weigh(file, d.Format)
	}
	if err := d.findPieces(ctx, files); err != nil {
		return nil, err
	}
	if d.matches != nil {
		splits = d.packAroundKept(files, rule, l.mapSlots)
	} else {
		splits = d.pack(files, rule)
	}
	if record != nil {
		record.add(d, files, splits)
	}
	if d.Splitting.LargestFirst {
		slices.SortStableFunc(splits, func(a, b plan.Split) int { return cmp.Compare(b.Size(), a.Size()) })
	}
	return splits, nil
}

// chooseCuts sets a file's cuts, and subtracts their number from the cuts that the source may still make. It is given
// the total weight of the files that precede this one.
func (d fileSet) chooseCuts(f *input.FileSplit, blockSize int64, rule splitRule, before int64, cutsLeft *int64) error {
	codecName := unpack.CodecOf(f.File, d.Format)
	plain := d.Format.Kind != plan.PathsFormat && codecName == ""
	if d.Splitting.Lines > 0 || !plain && codecName != plan.Zip && !input.SplitsWhenCompressed(f.File, d.Format) {
		return nil
	}
	files, _ := stores.For(f.File.Location) // Listing has validated the location.
	if store, ok := files.(storage.SequentialStore); ok && store.Sequential(f.File) {
		return nil
	}
	if input.SplitsAtRestarts(f.File, d.Format) {
		var isWorthIt bool
		rule, isWorthIt = rule.forRestarts(weigh(f.File, d.Format))
		if !isWorthIt {
			return nil
		}
		blockSize = 0
	}
	own := rule.forFile(blockSize, !plain)
	*cutsLeft -= f.File.Size / own.size
	if *cutsLeft < 0 {
		return input.TooManyCutsError()
	}
	f.Cuts = own.cuts(f.File.Size, before)
	f.Isolated = own.block > 0 && len(f.Cuts) > 0
	return nil
}

func (d fileSet) findPieces(ctx context.Context, files []input.FileSplit) error {
	err := d.eachFile(ctx, func(ctx context.Context, s *input.Inspector, i int) error {
		if err := s.FindPieces(ctx, &files[i]); err != nil {
			return err
		}
		return s.HashPieces(ctx, &files[i], d.blockHashes[i])
	})
	if err != nil {
		return err
	}
	return d.checkColumns(files)
}

// eachFile calls visit concurrently with the index of each file.
func (d fileSet) eachFile(ctx context.Context, visit func(context.Context, *input.Inspector, int) error) error {
	return input.EachFile(ctx, d.Source, len(d.files), visit)
}

// pack groups consecutive pieces into splits.
func (d fileSet) pack(files []input.FileSplit, rule splitRule) []plan.Split {
	p := packer{rule: rule, settings: d.Format}
	for n, file := range files {
		if n > 0 && !rule.InclusiveEnd { // Do not pack files that are on different machines.
			last := files[n-1]
			p.closed = p.closed || file.Isolated || last.Isolated || !storage.SameRoot(last.File.Location, file.File.Location)
		}
		for i, piece := range file.Pieces {
			p.add(piece, i == 0, file.HeaderOf(i))
		}
	}
	return p.splits
}

type packer struct {
	rule     splitRule
	settings plan.Format
	splits   []plan.Split
	// last describes the last split, and closed is set if nothing more may be added to it.
	last   packedSplit
	closed bool
	// weight is the total of all pieces so far, and files the number of their files that are not empty.
	weight, files int64
}

type packedSplit struct {
	bytes, weight int64
	header        input.HeaderID
	// files counts the files that start in it and are not empty.
	files int64
	// share is its index when the source's weight is divided into equal shares.
	share int64
}

func (p *packer) add(piece plan.Piece, startsFile bool, header input.HeaderID) {
	next := packedSplit{bytes: piece.End - piece.Start, weight: weighPiece(piece, p.settings)}
	if startsFile {
		next.files = countFile(piece.File, p.settings)
	} else {
		next.weight -= fileWeight
	}
	next.share = (p.weight + next.weight/2) / p.rule.size // The index of the share that contains the piece's midpoint.
	otherHeader := header != p.last.header && header != input.HeaderID{} && p.last.header != input.HeaderID{}
	if len(p.splits) == 0 || p.closed || !startsFile || otherHeader || !p.hasRoom(next) {
		p.splits, p.last, p.closed = append(p.splits, plan.Split{}), packedSplit{share: next.share}, false
	}
	split := &p.splits[len(p.splits)-1]
	split.Pieces = append(split.Pieces, piece)
	p.last.bytes, p.last.weight, p.last.files = p.last.bytes+next.bytes, p.last.weight+next.weight, p.last.files+next.files
	p.weight, p.files = p.weight+next.weight, p.files+next.files
	if p.last.header == (input.HeaderID{}) && header != p.last.header {
		p.last.header, split.Header = header, []byte(header.Value())
	}
}

// hasRoom reports whether the first piece of a file may join the last split.
func (p *packer) hasRoom(next packedSplit) bool {
	switch spread := p.rule.spread; {
	case p.rule.Lines > 0:
		return p.settings.Kind == plan.PathsFormat && len(p.splits[len(p.splits)-1].Pieces) < p.rule.Lines
	case !p.rule.Pack:
		return false
	case spread.byCount && (next.files == 0 || p.last.files+p.last.bytes == 0): // Empty files get no split of their own.
		return true
	case spread.byCount:
		return spread.group(p.files) == spread.group(p.files-1) && p.last.weight+next.weight <= spread.maxWeight
	case spread.files > 0 && p.last.files+next.files > spread.maxFiles():
		return false
	case p.rule.Size == 0:
		return next.share == p.last.share
	case p.rule.InclusiveEnd:
		return p.last.bytes < p.rule.size
	default:
		return p.last.bytes == 0 || next.bytes == 0 || next.bytes <= p.rule.size-p.last.bytes
	}
}
