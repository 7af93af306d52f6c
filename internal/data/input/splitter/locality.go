package splitter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/input"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// addLocality sets the hosts and racks that hold each split's data.
func (l *stagePlanner) addLocality(ctx context.Context, layout *plan.Layout, sources []plan.Source, slots int) error {
	l.warnOfIdleSlots(layout.Splits, sources, slots)
	blocks, err := locate(ctx, layout.Splits)
	if err != nil {
		l.Warn("maps may not run where their input is: %v", err)
	}
	if len(blocks) > 0 {
		for i := range layout.Splits {
			setLocality(&layout.Splits[i], blocks)
		}
	}
	return ctx.Err()
}

// locate returns the blocks of each file whose store reports them. After an error it returns those found so far.
func locate(ctx context.Context, splits []plan.Split) (map[string][]storage.Block, error) {
	const callsAtOnce = 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	var mu sync.Mutex
	found, asked := map[string][]storage.Block{}, map[string]bool{}
	for _, split := range splits {
		for _, piece := range split.Pieces {
			file := piece.File
			files, _ := stores.For(file.Location) // Listing has validated the location.
			spread, ok := files.(storage.BlockLocator)
			if !ok || asked[file.Location] || ctx.Err() != nil {
				continue
			}
			asked[file.Location] = true
			group.Go(func() error {
				blocks, err := spread.Blocks(ctx, file)
				mu.Lock()
				defer mu.Unlock()
				found[file.Location] = blocks
				return err
			})
		}
	}
	return found, group.Wait()
}

func setLocality(split *plan.Split, blocksOf map[string][]storage.Block) {
	hosts, racks := map[string]int64{}, map[string]int64{}
	for _, piece := range split.Pieces {
		blocks := blocksOf[piece.File.Location]
		first, _ := slices.BinarySearchFunc(blocks, piece.Start, func(b storage.Block, at int64) int { return cmp.Compare(b.End, at) })
		for _, block := range blocks[first:] {
			if block.Start > piece.End {
				break
			}
			shared := min(block.End, piece.End) - max(block.Start, piece.Start) + 1 // Add 1 so that an empty file counts too.
			for _, host := range block.Hosts {
				hosts[host] += shared
			}
			for _, rack := range block.Racks {
				racks[rack] += shared
			}
		}
	}
	split.Hosts, split.Racks = topLocations(hosts), topLocations(racks)
}

// topLocations ranks the hosts or racks that hold more than half as many bytes as the best one.
func topLocations(bytes map[string]int64) []string {
	const most = 8
	places := slices.SortedFunc(maps.Keys(bytes), func(a, b string) int { return cmp.Or(cmp.Compare(bytes[b], bytes[a]), cmp.Compare(a, b)) })
	for i, place := range places {
		if i == most || bytes[place] <= bytes[places[0]]/2 {
			return places[:i]
		}
	}
	return places
}

// warnOfIdleSlots warns about the largest unsplittable file, if it is far more than one slot's share of the work.
func (l *stagePlanner) warnOfIdleSlots(splits []plan.Split, sources []plan.Source, slots int) {
	const worthAWarning = 16 << 20
	var total, heaviest int64
	var culprit string
	var hasRestarts bool
	for _, split := range splits {
		settings := sources[split.Source].Format
		total += Weight(split, settings)
		for _, piece := range split.Pieces {
			codecName := unpack.CodecOf(piece.File, settings)
			if settings.Kind == plan.PathsFormat || codecName == "" || !input.IsWhole(piece) || piece.End-piece.Start < piece.File.Size {
				continue
			}
			if size := sources[split.Source].Splitting.Size; size >= piece.File.Size && input.SplitsWhenCompressed(piece.File, settings) {
				continue // The user's split_size would keep this file whole anyway.
			}
			if weight := weigh(piece.File, settings); weight > heaviest {
				heaviest, culprit, hasRestarts = weight, piece.File.Location, input.SplitsAtRestarts(piece.File, settings)
			}
		}
	}
	if heaviest < worthAWarning || heaviest*int64(slots) <= total*3/2 {
		return
	}
	why := "cannot be split"
	if hasRestarts && l.job.Incremental {
		why = "an incremental job does not split it"
	}
	l.Warn("%s is compressed and %s, so one task reads it while other slots are idle; "+
		"several smaller files or plain text would use them all, and so would lines in bgzip", storage.Shorten(l.job.Folder, culprit), why)
}
