package check

import (
	"context"
	"math"
	"slices"

	"sluice/internal/data/input"
	"sluice/internal/plan"
)

const (
	// A source is sampled from at most maxFiles files, spread over its list. A mapper that takes paths reads
	// whole files, so it gets only maxPaths.
	maxFiles, maxPaths = 16, 4
	// bytesPerLine limits the size of a sample of very long lines.
	bytesPerLine = 1 << 10
)

// A sample is two layouts of the same records.
type sample struct {
	// The layout named whole has few splits, as a small input would. The one named resplit has more, as a large input
	// would.
	whole, resplit *plan.Layout
	// partial is set if the input has more records than the sample.
	partial bool
}

// takeSample lists a stage's input, and takes the head of some of each source's files.
func (c *checker) takeSample(ctx context.Context, index int, earlier stageResults) (sample, error) {
	uncut := c.job.WithStage(index, func(stage *plan.Stage) {
		for i := range stage.Sources {
			stage.Sources[i].Splitting = plan.Splitting{Size: math.MaxInt64, Pack: true}
		}
	})
	listed, err := c.runner.List(ctx, c.template(uncut, index, earlier))
	if err != nil {
		return sample{}, err
	}
	s := sample{
		whole:   &plan.Layout{Sides: listed.Sides, Reducers: min(listed.Reducers, 1), Warnings: listed.Warnings},
		resplit: &plan.Layout{Sides: listed.Sides, Reducers: min(listed.Reducers, 1)},
	}
	stage := &c.job.Stages[index]
	for i := range stage.Sources {
		packs := slices.DeleteFunc(slices.Clone(listed.Splits), func(split plan.Split) bool { return split.Source != i })
		if err := s.addSource(ctx, &stage.Sources[i], packs, c.Lines*c.sampleScale, c.sampleScale); err != nil {
			return sample{}, err
		}
	}
	return s, nil
}

// addSource samples a source's files, which the listing has packed into splits.
func (s *sample) addSource(ctx context.Context, source *plan.Source, packs []plan.Split, lines, scale int) error {
	files, most := 0, maxFiles*scale
	for _, pack := range packs {
		if !pack.FromStage {
			files += len(pack.Pieces)
		}
	}
	if source.Format.Kind == plan.PathsFormat {
		most = maxPaths * scale
	}
	s.partial = s.partial || files > most
	left, seen := min(files, most), 0
	for _, pack := range packs {
		var heads []input.Head
		var pieces []plan.Piece
		for _, piece := range pack.Pieces {
			// An earlier step's output is taken in full. If it were sampled, two trials might read different records,
			// and their answers could not be compared.
			share, bytes := math.MaxInt, int64(math.MaxInt64)
			if !pack.FromStage {
				seen++
				if seen > 1 && (seen-1)*most/files == (seen-2)*most/files {
					continue
				}
				share = max(lines/left, 1)
				bytes, left = int64(share)*bytesPerLine, max(left-1, 1)
			}
			if source.FormatOf(pack).Kind == plan.PathsFormat {
				pieces = append(pieces, piece)
				continue
			}
			head, err := input.ReadHead(ctx, source.FormatOf(pack), piece.File, share, bytes)
			if err != nil {
				return err
			}
			if !pack.FromStage {
				lines -= head.Records()
			}
			heads, pieces, s.partial = append(heads, head), append(pieces, head.Piece(0, head.Records())), s.partial || !head.Whole
		}
		s.addPack(source, pack, pieces, heads)
	}
	return nil
}

// addPack adds sampled pieces to both layouts. heads is nil if the mapper takes paths.
func (s *sample) addPack(source *plan.Source, pack plan.Split, pieces []plan.Piece, heads []input.Head) {
	add := func(layout *plan.Layout, pieces ...plan.Piece) {
		layout.Splits = append(layout.Splits, plan.Split{Source: pack.Source, FromStage: pack.FromStage, Header: pack.Header, Pieces: pieces})
	}
	splitting, longest := source.Splitting, 0
	packed := splitting.Pack && splitting.Lines == 0
	if packed && len(pieces) > 0 {
		add(s.whole, pieces...)
	}
	for i, head := range heads {
		if head.Records() > heads[longest].Records() {
			longest = i
		}
	}
	for i, piece := range pieces {
		switch {
		case heads != nil && splitting.Lines > 0: // The job fixes the lines per split. A few such splits are enough.
			for start := 0; start < heads[i].Records(); start += splitting.Lines {
				if start >= max(maxFiles/len(pieces), 1)*splitting.Lines {
					s.partial = true
					break
				}
				piece = heads[i].Piece(start, min(start+splitting.Lines, heads[i].Records()))
				add(s.whole, piece)
				add(s.resplit, piece)
			}
			continue
		case !packed:
			add(s.whole, piece)
		}
		// If a real run would never split or pack the file, its mapper may rely on seeing exactly that file.
		neverCut := heads == nil || !packed && !heads[i].Splittable(source.FormatOf(pack))
		if neverCut || i != longest || heads[i].Records() < 2 {
			add(s.resplit, piece)
			continue
		}
		cuts := unevenCuts(heads[i].Records())
		for j := 1; j < len(cuts); j++ {
			add(s.resplit, heads[i].Piece(cuts[j-1], cuts[j]))
		}
	}
}

// unevenCuts returns split points that give very unequal parts. Equal parts would hide a job that wrongly averages
// averages. Some points are odd and some even, to catch a mapper that reads lines in pairs.
func unevenCuts(records int) []int {
	cuts := []int{0, 1, min(4, records), records / 3, records*3/4 | 1, records}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}
