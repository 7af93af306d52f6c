package input

import "sluice/internal/plan"

// Work is measured as weight: about the bytes of text that a mapper will get.
const (
	// maxSplitWeight bounds the work that a failed attempt loses.
	maxSplitWeight = 64 << 20
	// minSplitWeight keeps even a Python mapper busy for several times as long as it takes to start.
	minSplitWeight = 1 << 20
	// fileWeight stands for opening a file.
	fileWeight = 2 << 10
	// compressionRatio is usual for logs and other text.
	compressionRatio = 5
	// A reducer is worth its start from minReducerWeight on. maxReducerWeight bounds a retry.
	minReducerWeight = 4 << 20
	maxReducerWeight = 1 << 30
)

func weigh(file plan.File, format plan.Format) int64 {
	switch {
	case format.Kind == plan.PathsFormat:
		return max(file.Size, minSplitWeight) // The mapper's work on a file may be anything.
	case isCompressed(file, format):
		return file.Size*compressionRatio + fileWeight
	default:
		return file.Size + fileWeight
	}
}

func isCompressed(file plan.File, format plan.Format) bool {
	packing := packingOf(file, format)
	return packing != "" && packing != plan.Tar
}

func weighPiece(piece plan.Piece, format plan.Format) int64 {
	piece.File.Size = piece.End - piece.Start
	return weigh(piece.File, format)
}

// A load is a stage's work and the slots that share it.
type load struct{ weight, slots int64 }

func measure(sets []dataSet, slots int) load {
	l := load{slots: int64(max(slots, 1))}
	for _, set := range sets {
		for _, file := range set.files {
			l.weight += weigh(file, set.Format)
		}
	}
	return l
}

// tasks gives a number of equal tasks that the slots finish together, each weighing at most most;
// or, where those would weigh under least, fewer than the slots.
func (l load) tasks(least, most int64) int64 {
	waves := ceilDiv(l.weight, most*l.slots)
	return max(1, min(waves*l.slots, l.weight/least))
}

func (l load) splitWeight() int64 {
	return max(1, ceilDiv(l.weight, l.tasks(minSplitWeight, maxSplitWeight)))
}

// reducers gives the number that was asked for, or else one to suit the load.
func (l load) reducers(asked int) int {
	if asked > 0 {
		return asked
	}
	return int(min(l.tasks(minReducerWeight, maxReducerWeight), plan.MaxReducers))
}

func ceilDiv(a, b int64) int64 { return a/b + min(a%b, 1) }
