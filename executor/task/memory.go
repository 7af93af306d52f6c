package task

import (
	"slices"

	"sluice/internal/data/format"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// tableMemory is what one task may use to read a Parquet file, and again to write one.
func tableMemory(options Options) int64 {
	return max(options.Memory/8/int64(max(options.Slots, 1)), 2<<20)
}

// sortMemory returns the size of the attempt's sort buffer, which is allocated outside the Go heap. Most tasks leave
// the heap nearly empty, but Parquet's buffers fill it. So a task that uses Parquet gets a smaller sort buffer, to
// leave room for a full heap and the program itself.
func (r *runningAttempt) sortMemory() int64 {
	const programBytes = 80 << 20 // Code, stacks, and the fixed part of the heap's limit.
	share, options := r.runner.slots.share, r.runner.options
	if !r.usesParquet() {
		return share
	}
	return min(share, max(share/8, (options.Memory*3/4-programBytes)/int64(options.Slots)))
}

func (r *runningAttempt) usesParquet() bool {
	if table := r.stage.Sink.Table; table != nil && table.Format == plan.ParquetTable {
		return true
	}
	if r.Kind != protocol.Map {
		return false
	}
	split := r.Split()
	settings := r.stage.Sources[split.Source].FormatOf(split)
	return slices.ContainsFunc(split.Pieces, func(piece plan.Piece) bool {
		decoded := format.Decoded(piece.File.Location, piece.File.Reading.Format, settings)
		return decoded != nil && decoded.Kind == plan.ParquetFormat
	})
}
