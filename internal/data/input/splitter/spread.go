package splitter

import "sluice/internal/plan"

// A file's size says little about the work of a command that reads it. A list of twenty URLs or prompts may take a mapper
// an hour, and 200 small images may each take a second. So the size alone never decides that files share a map while a slot
// would stay idle: they are also divided by their number.
//
// They are divided into no more maps than can run at once, though, because a mapper may also be slow to start, as one that
// loads a model is. And a small file is never cut: lines_per_task does that.

// A spread limits which small files share a split. The zero value sets no limit.
type spread struct {
	// files is the number of files that are not empty, and tasks the number of maps that can run at once.
	files, tasks int64
	// byCount is set if the input is too small for its size to fill the slots. Each split then gets an equal number of files,
	// unless that would make it heavier than maxWeight.
	byCount   bool
	maxWeight int64
}

// spread returns the limits for the set's files. There are none if the job chooses the size of its splits, or if it has no
// mapper, since the engine's own work does follow the size. An incremental job has limits of its own: see packLimits.
func (d fileSet) spread(l workload) spread {
	if !spreadsFiles(d.Source) || d.packsLoosely() {
		return spread{}
	}
	s := spread{tasks: l.mapSlots, byCount: l.maps() < l.mapSlots, maxWeight: 2 * ceilDiv(l.weight, l.mapSlots)}
	for _, file := range d.files {
		s.files += countFile(file, d.Format)
	}
	return s
}

// countFile returns 1 for a file that gives a mapper something to read, and 0 for an empty one.
func countFile(file plan.File, settings plan.Format) int64 {
	if file.Size == 0 && settings.Kind != plan.PathsFormat {
		return 0
	}
	return 1
}

func spreadsFiles(source plan.Source) bool {
	return source.Mapper.IsProcess() && source.Splitting == plan.Splitting{Pack: true}
}

// group returns which of the equal groups a file is in, given how many files that are not empty precede it.
func (s spread) group(before int64) int64 { return before * s.tasks / s.files }

// maxFiles is the limit on a split's files where size fills the slots. It keeps small files from all sharing one map because
// a large file is beside them, and leaves files of similar sizes alone.
func (s spread) maxFiles() int64 { return 2 * ceilDiv(s.files, s.tasks) }
