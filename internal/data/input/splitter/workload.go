package splitter

import (
	"cmp"
	"slices"

	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
)

// Work is measured as weight: an estimate of the bytes of text that mappers will read.
const (
	// maxSplitWeight limits the work that a failed attempt loses.
	maxSplitWeight = 64 << 20
	// maxAggregatedWeight is the same limit for maps that only apply a built-in. They are that much faster, and a larger
	// map combines more lines.
	maxAggregatedWeight = 8 * maxSplitWeight
	// minSplitWeight keeps even a Python mapper busy for several times as long as it takes to start.
	minSplitWeight = 1 << 20
	// fileWeight is the cost of opening a file.
	fileWeight = 2 << 10
	// compressionRatio is typical of logs and other text.
	compressionRatio = 5
	// A reducer with less than minReducerWeight is not worth starting. maxReducerWeight limits the cost of a retry.
	minReducerWeight = 4 << 20
	maxReducerWeight = 1 << 30
)

// Weight estimates the bytes of text that a split gives its mapper. The heaviest splits should start first.
func Weight(split plan.Split, settings plan.Format) int64 {
	var weight int64
	for _, piece := range split.Pieces {
		weight += weighPiece(piece, settings)
	}
	return weight
}

func weigh(file plan.File, settings plan.Format) int64 {
	switch {
	case settings.Kind == plan.PathsFormat:
		return max(file.Size, minSplitWeight) // The mapper gets only the path, so the size says little about its work.
	case isCompressed(file, settings):
		return file.Size*compressionRatio + fileWeight
	default:
		return file.Size + fileWeight
	}
}

func isCompressed(file plan.File, settings plan.Format) bool {
	codecName := unpack.CodecOf(file, settings)
	return codecName != "" && codecName != plan.Tar
}

func weighPiece(piece plan.Piece, settings plan.Format) int64 {
	piece.File.Size = piece.End - piece.Start
	return weigh(piece.File, settings)
}

// A workload is a stage's total weight, the number of slots that share it, and how many of its maps can run at once.
type workload struct{ weight, slots, mapSlots, maxMapWeight int64 }

func newWorkload(slots, mapSlots int) workload {
	return workload{slots: int64(max(slots, 1)), mapSlots: int64(cmp.Or(mapSlots, slots, 1)), maxMapWeight: maxSplitWeight}
}

// ofStage returns the workload with the largest map that suits a stage.
func (l workload) ofStage(stage *plan.Stage) workload {
	hasMapper := func(source plan.Source) bool { return source.Mapper.IsProcess() }
	if stage.Shuffle != nil && stage.Shuffle.MapBuiltin() != "" && !slices.ContainsFunc(stage.Sources, hasMapper) {
		l.maxMapWeight = maxAggregatedWeight
	}
	return l
}

// measure returns the workload with the weight of the sets' files.
func (l workload) measure(sets []fileSet) workload {
	for _, set := range sets {
		for _, file := range set.files {
			l.weight += weigh(file, set.Format)
		}
	}
	return l
}

// tasks returns how many equal tasks to divide the workload into. That is a multiple of the number of slots, and large
// enough that no task's weight exceeds the given maximum. If each task would then weigh less than the given minimum,
// it returns fewer tasks than slots.
func (l workload) tasks(least, most int64) int64 {
	waves := ceilDiv(l.weight, most*l.slots)
	return max(1, min(waves*l.slots, l.weight/least))
}

// ofMaps returns the workload as the maps share it.
func (l workload) ofMaps() workload {
	l.slots = l.mapSlots
	return l
}

// maps returns the number of maps that the weight alone calls for.
func (l workload) maps() int64 { return l.ofMaps().tasks(minSplitWeight, l.maxMapWeight) }

func (l workload) splitWeight() int64 { return max(1, ceilDiv(l.weight, l.maps())) }

// reducers returns the number that the job asks for, if any, and otherwise a number that suits the workload.
func (l workload) reducers(asked int) int {
	if asked > 0 {
		return asked
	}
	return int(min(l.tasks(minReducerWeight, maxReducerWeight), plan.MaxReducers))
}

func ceilDiv(a, b int64) int64 { return a/b + min(a%b, 1) }
