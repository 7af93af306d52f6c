package splitter

import (
	"fmt"

	"sluice/internal/data/input"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
)

// An Explanation says in words why a layout has its number of tasks, for `sluice plan`.
type Explanation struct {
	// Maps holds the reasons for each source.
	Maps     [][]string
	Reducers string
}

// Explain explains a layout that Plan made for the given number of slots and Planner.MapSlots.
func Explain(stage *plan.Stage, layout *plan.Layout, slots, mapSlots int, incremental bool) Explanation {
	work := newWorkload(slots, mapSlots).ofStage(stage)
	type census struct{ maps, files, whole, restarted, shared int }
	counts := make([]census, len(stage.Sources))
	for _, split := range layout.Splits {
		settings, count := stage.Sources[split.Source].FormatOf(split), &counts[split.Source]
		work.weight += Weight(split, settings)
		count.maps++
		if len(split.Pieces) > 1 {
			count.shared++
		}
		for _, piece := range split.Pieces {
			if piece.Start == 0 {
				count.files++
			}
			if codecName := unpack.CodecOf(piece.File, settings); codecName != "" && codecName != plan.Zip && !input.SplitsWhenCompressed(piece.File, settings) {
				count.whole++
			}
			if input.SplitsAtRestarts(piece.File, settings) {
				count.restarted++
			}
		}
	}
	var why Explanation
	for i, source := range stage.Sources {
		reasons, count := []string{work.explainSplits(source)}, counts[i]
		switch {
		case source.Splitting.Size > 0 || source.Splitting.Lines > 0 || source.Format.Kind == plan.PathsFormat:
		case (incremental || !source.Splitting.Pack) && count.files > 1 && int64(count.maps) > work.maps():
			reasons = nil // The size did not decide the number. The reason follows.
		case spreadsFiles(source) && work.maps() < work.mapSlots && !incremental:
			reasons = work.explainSpread(count.files)
		}
		if incremental {
			reasons = append(reasons, "incremental keeps files apart to reuse them; these are the tasks with an empty cache, and a run keeps those of files that it has seen")
		}
		switch {
		case count.restarted == 0 || source.Splitting.Lines > 0:
		case incremental:
			reasons = append(reasons, "an incremental job splits a gzip or zstd file only if it has many small members, as bgzip writes")
		case source.Splitting.Size > 0:
			reasons = append(reasons, "a gzip or zstd file is split only if it is more than one slot's share, and the later pieces of a zstd frame may be larger")
		default:
			reasons = append(reasons, "a gzip or zstd file is split only if it is more than one slot's share, and only to fill the slots")
		}
		switch {
		case source.Splitting.Lines > 0:
		case count.whole > 0:
			reasons = append(reasons, fmt.Sprintf("compressed files cannot be split (%d of %d here)", count.whole, count.files))
			fallthrough
		default:
			if count.shared > 0 {
				reasons = append(reasons, "small files share a task")
			} else if !source.Splitting.Pack && count.files > 1 {
				reasons = append(reasons, "files do not share a task: pack is off, or a command mentions the input file's name")
			}
		}
		why.Maps = append(why.Maps, reasons)
	}
	switch {
	case stage.Shuffle == nil:
		why.Reducers = "the step is map-only: each map writes a part"
	case stage.Shuffle.Reducers > 0:
		why.Reducers = fmt.Sprintf("reducers = %d", stage.Shuffle.Reducers)
	default:
		why.Reducers = work.explainTasks("reducer", minReducerWeight, maxReducerWeight)
	}
	return why
}

func (l workload) explainSplits(source plan.Source) string {
	switch splitting := source.Splitting; {
	case splitting.Lines > 0:
		return fmt.Sprintf("lines_per_task = %d", splitting.Lines)
	case source.Format.Kind == plan.PathsFormat:
		return `with format = "paths", a file is never split`
	case splitting.Size > 0:
		return fmt.Sprintf("split_size = %d bytes", splitting.Size)
	default:
		return l.ofMaps().explainTasks("map", minSplitWeight, l.maxMapWeight)
	}
}

// explainSpread is explainSplits for a mapper whose input is too small for its size to fill the slots.
func (l workload) explainSpread(files int) []string {
	const advice = "if each line is a lot of work, lines_per_task divides a small file"
	switch spread := "the input is small, but a mapper may be slow, so "; {
	case files <= 1:
		return []string{l.ofMaps().explainTasks("map", minSplitWeight, l.maxMapWeight), advice}
	case int64(files) < l.mapSlots:
		return []string{spread + "each file gets a task", advice}
	default:
		return []string{fmt.Sprintf("%sthe files are spread over %d tasks", spread, l.mapSlots)}
	}
}

// explainTasks says in words how workload.tasks chose its number.
func (l workload) explainTasks(kind string, least, most int64) string {
	switch tasks := l.tasks(least, most); {
	case tasks < l.slots || l.weight < least:
		return fmt.Sprintf("the input is small, and a %s is worth starting only for %d MiB of text", kind, least>>20)
	case l.slots == 1 && tasks == 1:
		return "there is one slot"
	case tasks == l.slots:
		return fmt.Sprintf("the input is shared evenly among %d slots", l.slots)
	default:
		return fmt.Sprintf("a %s gets at most %d MiB of text, and each slot as many as the others", kind, most>>20)
	}
}
