package input

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// maxCuts bounds the pieces, beyond one a file, that a source is cut into.
const maxCuts = 1_000_000

func tooManyCuts() error {
	return fault.New(fault.Refused, "the input would be cut into more than %d splits; raise split_size or lines_per_task", maxCuts)
}

// A dataSet is a source with its files.
type dataSet struct {
	plan.Source
	files []plan.File
	// blockSizes has each file's, or zero.
	blockSizes []int64
	// modified has each file's time, in nanoseconds.
	modified []int64
	bytes    int64
	// entryStarts has the index of the first file of each of the source's inputs.
	entryStarts []int
	// blockHashes has those of each hashed file, by its index.
	blockHashes map[int][]byte
	// pasts has each file's, in a run that may reuse work. keepsApart is set in an incremental job.
	pasts      []past
	keepsApart bool
}

func newDataSet(source plan.Source, listed []storage.Info) dataSet {
	set := dataSet{Source: source, files: make([]plan.File, len(listed)), blockSizes: make([]int64, len(listed))}
	set.modified = make([]int64, len(listed))
	for i, info := range listed {
		set.modified[i] = info.ModTime.UnixNano()
		set.files[i], set.blockSizes[i] = info.File, info.BlockSize
		set.bytes += info.Size
	}
	return set
}

// A cutFile is a file on its way to being pieces.
type cutFile struct {
	file plan.File
	// cuts are the offsets near which pieces should end, rising.
	cuts []int64
	// hasOldCuts is set if some of them are where an earlier run's pieces ended, and should stay there.
	hasOldCuts bool
	pieces     []plan.Piece
	// headers has the file's repeated header, or that of each piece of an archive, where it matters.
	headers []headerID
	// tables has the columns of the file, or of its members where they differ.
	tables []*columnNames
	// apart is set if the file's pieces lie on different machines, so that none is packed with another file.
	apart bool
}

func (f cutFile) headerOf(piece int) headerID {
	if len(f.headers) == 0 {
		return headerID{}
	}
	return f.headers[min(piece, len(f.headers)-1)]
}

// split gives the set's splits, each with its pieces and any header that it repeats. It adds them to
// the record, unless that is nil.
func (d dataSet) split(ctx context.Context, l load, record *sourceRecord) (splits []plan.Split, err error) {
	rule := d.rule(l)
	files := make([]cutFile, len(d.files))
	var before int64
	room := int64(maxCuts)
	for i, file := range d.files {
		files[i].file = file
		if d.pasts != nil {
			err = d.cutAroundKept(&files[i], i, rule, &room)
		} else {
			err = d.chooseCuts(&files[i], d.blockSizes[i], rule, before, &room)
		}
		if err != nil {
			return nil, err
		}
		before += weigh(file, d.Format)
	}
	if err := d.survey(ctx, files); err != nil {
		return nil, err
	}
	if d.pasts != nil {
		splits = d.packAroundKept(files, rule)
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

// chooseCuts takes a file that follows files of the weight before, and counts its cuts off room.
func (d dataSet) chooseCuts(f *cutFile, blockSize int64, rule splitRule, before int64, room *int64) error {
	packing := packingOf(f.file, d.Format)
	plain := d.Format.Kind != plan.PathsFormat && packing == ""
	if d.Splitting.Lines > 0 || !plain && packing != plan.Zip && !cutsByBlocks(f.file, d.Format) {
		return nil
	}
	own := rule.forFile(blockSize, !plain)
	if *room -= f.file.Size / own.size; *room < 0 {
		return tooManyCuts()
	}
	f.cuts = own.cuts(f.file.Size, before)
	f.apart = own.block > 0 && len(f.cuts) > 0
	return nil
}

// survey turns each file into pieces.
func (d dataSet) survey(ctx context.Context, files []cutFile) error {
	err := d.eachFile(ctx, func(ctx context.Context, s *surveyor, i int) error {
		if err := s.survey(ctx, &files[i]); err != nil {
			return err
		}
		return s.hashPieces(ctx, &files[i], d.blockHashes[i])
	})
	if err != nil {
		return err
	}
	return d.checkColumns(files)
}

// eachFile calls visit with each file's index, several at a time, since most of the work is waiting.
func (d dataSet) eachFile(ctx context.Context, visit func(context.Context, *surveyor, int) error) error {
	const maxWorkers = 8
	group, ctx := errgroup.WithContext(ctx)
	var taken, cuts atomic.Int64
	for range min(maxWorkers, len(d.files)) {
		group.Go(func() error {
			r, err := newReader(ctx, d.Format, surveyBytes)
			if err != nil {
				return err
			}
			defer r.memory.Release()
			s := surveyor{reader: r, splitting: d.Splitting, cutsMade: &cuts}
			s.wantsHeader = d.Format.Header == plan.RepeatHeader && (d.Splitting.Pack || d.HeaderOnce)
			for i := int(taken.Add(1) - 1); err == nil && i < len(d.files); i = int(taken.Add(1) - 1) {
				err = cmp.Or(ctx.Err(), visit(ctx, &s, i))
			}
			return err
		})
	}
	return group.Wait()
}

// pack gathers pieces, in order, into splits.
func (d dataSet) pack(files []cutFile, rule splitRule) []plan.Split {
	p := packer{rule: rule, format: d.Format}
	for n, file := range files {
		if n > 0 && !rule.InclusiveEnd { // No machine holds both.
			last := files[n-1]
			p.closed = p.closed || file.apart || last.apart || !storage.SameRoot(last.file.Location, file.file.Location)
		}
		for i, piece := range file.pieces {
			p.add(piece, i == 0, file.headerOf(i))
		}
	}
	return p.splits
}

type packer struct {
	rule   splitRule
	format plan.Format
	splits []plan.Split
	// Of the last split: its stored bytes, its header, and the share of the source's weight it covers.
	bytes  int64
	header headerID
	share  int64
	// closed is set if the last split may take no more.
	closed bool
	// weight is that of all pieces so far.
	weight int64
}

func (p *packer) add(piece plan.Piece, startsFile bool, header headerID) {
	bytes := piece.End - piece.Start
	weight := weighPiece(piece, p.format)
	if !startsFile {
		weight -= fileWeight
	}
	share := (p.weight + weight/2) / p.rule.size // The one in which the piece's middle falls.
	otherHeader := header != p.header && header != headerID{} && p.header != headerID{}
	if len(p.splits) == 0 || p.closed || !startsFile || otherHeader || !p.hasRoom(bytes, share) {
		p.splits, p.bytes, p.header, p.share = append(p.splits, plan.Split{}), 0, headerID{}, share
		p.closed = false
	}
	last := &p.splits[len(p.splits)-1]
	last.Pieces, p.bytes, p.weight = append(last.Pieces, piece), p.bytes+bytes, p.weight+weight
	if p.header == (headerID{}) && header != p.header {
		p.header, last.Header = header, []byte(header.Value())
	}
}

func (p *packer) hasRoom(bytes, share int64) bool {
	switch {
	case p.rule.Lines > 0:
		return p.format.Kind == plan.PathsFormat && len(p.splits[len(p.splits)-1].Pieces) < p.rule.Lines
	case !p.rule.Pack:
		return false
	case p.rule.Size == 0:
		return share == p.share
	case p.rule.InclusiveEnd:
		return p.bytes < p.rule.size
	default:
		return p.bytes == 0 || bytes == 0 || bytes <= p.rule.size-p.bytes
	}
}
