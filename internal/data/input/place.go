package input

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// Weight is about the bytes of text that a split gives its mapper. The heaviest should start first.
func Weight(split plan.Split, format plan.Format) int64 {
	var weight int64
	for _, piece := range split.Pieces {
		weight += weighPiece(piece, format)
	}
	return weight
}

// place says where each split's bytes lie, and warns of a file that will keep slots waiting.
func (l *lister) place(ctx context.Context, layout *plan.Layout, sources []plan.Source, slots int) error {
	l.warnOfIdleSlots(layout.Splits, sources, slots)
	blocks, err := locate(ctx, layout.Splits)
	if err != nil {
		l.warn("maps may not run where their input is: %v", err)
	}
	if len(blocks) > 0 {
		for i := range layout.Splits {
			placeSplit(&layout.Splits[i], blocks)
		}
	}
	return ctx.Err()
}

// locate gives the blocks of each file on a store that has them, or as many as it could.
func locate(ctx context.Context, splits []plan.Split) (map[string][]storage.Block, error) {
	const callsAtOnce = 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	var mu sync.Mutex
	found, asked := map[string][]storage.Block{}, map[string]bool{}
	for _, split := range splits {
		for _, piece := range split.Pieces {
			file := piece.File
			files, _ := stores.For(file.Location) // It was listed.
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

func placeSplit(split *plan.Split, blocksOf map[string][]storage.Block) {
	hosts, racks := map[string]int64{}, map[string]int64{}
	for _, piece := range split.Pieces {
		blocks := blocksOf[piece.File.Location]
		first, _ := slices.BinarySearchFunc(blocks, piece.Start, func(b storage.Block, at int64) int { return cmp.Compare(b.End, at) })
		for _, block := range blocks[first:] {
			if block.Start > piece.End {
				break
			}
			shared := min(block.End, piece.End) - max(block.Start, piece.Start) + 1 // An empty file counts too.
			for _, host := range block.Hosts {
				hosts[host] += shared
			}
			for _, rack := range block.Racks {
				racks[rack] += shared
			}
		}
	}
	split.Hosts, split.Racks = best(hosts), best(racks)
}

// best ranks the few places that hold nearly as much as any does.
func best(bytes map[string]int64) []string {
	const most = 8
	places := slices.SortedFunc(maps.Keys(bytes), func(a, b string) int { return cmp.Or(cmp.Compare(bytes[b], bytes[a]), cmp.Compare(a, b)) })
	for i, place := range places {
		if i == most || bytes[place] <= bytes[places[0]]/2 {
			return places[:i]
		}
	}
	return places
}

// warnOfIdleSlots names the largest file that cannot be split, if it is far more than a slot's share.
func (l *lister) warnOfIdleSlots(splits []plan.Split, sources []plan.Source, slots int) {
	const worthAWarning = 16 << 20
	var total, heaviest int64
	var culprit string
	for _, split := range splits {
		format := sources[split.Source].Format
		total += Weight(split, format)
		for _, piece := range split.Pieces {
			packing := packingOf(piece.File, format)
			if format.Kind == plan.PathsFormat || packing == "" || !isWhole(piece) || piece.End-piece.Start < piece.File.Size {
				continue
			}
			if size := sources[split.Source].Splitting.Size; size >= piece.File.Size && cutsByBlocks(piece.File, format) {
				continue // It is whole by the user's choice.
			}
			if weight := weigh(piece.File, format); weight > heaviest {
				heaviest, culprit = weight, piece.File.Location
			}
		}
	}
	if heaviest >= worthAWarning && heaviest*int64(slots) > total*3/2 {
		l.warn("%s is compressed and cannot be split, so one task reads it while other slots are idle; "+
			"several smaller files or plain text would use them all, and so would lines in bzip2", storage.Shorten(l.folder, culprit))
	}
}
