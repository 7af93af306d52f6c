package check

import (
	"context"
	"math"
	"slices"

	"sluice/internal/data/input"
	"sluice/internal/plan"
)

const (
	// A source's sample comes from at most maxFiles, spread over its list. Whole files that a
	// mapper opens itself may take long, so it gets maxPaths.
	maxFiles, maxPaths = 16, 4
	// bytesPerLine bounds a sample of long lines.
	bytesPerLine = 1 << 10
)

// A sample is two ways to share the same records out among a stage's maps.
type sample struct {
	// whole is as a small input would be, and resplit as a large one may be.
	whole, resplit *plan.Layout
	// partial says that the input holds more.
	partial bool
}

// takeSample lists a stage's input, and takes the head of some of each source's files.
func (c *checker) takeSample(ctx context.Context, index int, sofar stageResults) (sample, error) {
	uncut := c.job.WithStage(index, func(stage *plan.Stage) {
		for i := range stage.Sources {
			stage.Sources[i].Splitting = plan.Splitting{Size: math.MaxInt64, Pack: true}
		}
	})
	listed, err := c.runner.List(ctx, c.template(uncut, index, sofar))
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

// addSource samples a source's files, which come in packs that may share a task.
func (s *sample) addSource(ctx context.Context, source *plan.Source, packs []plan.Split, lines, widening int) error {
	files, most := 0, maxFiles*widening
	for _, pack := range packs {
		if !pack.FromStage {
			files += len(pack.Pieces)
		}
	}
	if source.Format.Kind == plan.PathsFormat {
		most = maxPaths * widening
	}
	s.partial = s.partial || files > most
	left, seen := min(files, most), 0
	for _, pack := range packs {
		var heads []input.Head
		var pieces []plan.Piece
		for _, piece := range pack.Pieces {
			// What earlier steps made of the sample is kept whole, or two answers could not be compared.
			share, bytes := math.MaxInt, int64(math.MaxInt64)
			if !pack.FromStage {
				if seen++; seen > 1 && (seen-1)*most/files == (seen-2)*most/files {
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

// addPack adds sampled pieces to both layouts. It has their heads unless they are paths.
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
		case heads != nil && splitting.Lines > 0: // The job fixes its splits, and a few will do.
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
		// A file that is never cut or packed is all that its mapper sees, and it may rely on that.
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

// unevenCuts are far from equal parts, in which a mean of means would come out right. Some are odd
// and some even, for a mapper that takes its lines in pairs.
func unevenCuts(records int) []int {
	cuts := []int{0, 1, min(4, records), records / 3, records*3/4 | 1, records}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}
