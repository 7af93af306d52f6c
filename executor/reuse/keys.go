package reuse

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"strconv"

	"sluice/executor/assignment"
	"sluice/executor/cache"
	"sluice/executor/depend"
	"sluice/fetch/copier"
	"sluice/internal/counter"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// Work is kept under a key that covers its input and the job's settings. What its commands used
// besides, shipped files included, is known only once they have run: it is kept beside the work, as
// a depend.Set, and checked before the work is reused.

// A keyHash gathers all that can change some output. Settings go in whole, less those that are known
// not to matter, so that a new one counts by default.
type keyHash struct {
	sum hash.Hash
	// unknown is set once something has gone in whose version cannot be told.
	unknown bool
	buffer  []byte
}

func newKeyHash(values ...any) *keyHash { return (&keyHash{sum: sha256.New()}).add(values...) }

func (k *keyHash) add(values ...any) *keyHash {
	k.unknown = json.NewEncoder(k.sum).Encode(values) != nil || k.unknown
	return k
}

// addRaw takes a text that need not be UTF-8, and is quick enough for a million files.
func (k *keyHash) addRaw(text string) *keyHash {
	k.buffer = append(binary.AppendUvarint(k.buffer[:0], uint64(len(text))), text...)
	k.sum.Write(k.buffer)
	return k
}

// addID takes another key or an identity, which is empty if it is unknown.
func (k *keyHash) addID(identity string) *keyHash {
	k.unknown = k.unknown || identity == ""
	return k.addRaw(identity)
}

// key is empty if the output must not be kept.
func (k *keyHash) key() string {
	if k.unknown {
		return ""
	}
	return hex.EncodeToString(k.sum.Sum(nil))
}

// baseKey covers what all of a stage's tasks share, the sample of a total order aside.
func (a *Attempt) baseKey(sides [][]plan.SideFile) string {
	job, stage := *a.Plan, *a.StagePlan()
	job.Name, job.Folder, job.Stages, job.Output, job.ToStdout = "", "", nil, plan.Output{}, false
	job.Bundle, job.Unshipped, job.Setup, job.Requirements, job.Incremental, job.Resume = "", nil, nil, nil, false, false
	job.Attempts, job.Speculate, job.Priority, job.MaxRunning, job.TaskMemory, job.IdleTimeout, job.Timeout = 0, false, 0, 0, 0, 0, 0
	job.Schedule, job.Expect, job.Warnings, job.ResumeCommand = nil, nil, nil, ""
	k := newKeyHash(cache.BuildID(), a.Round, job)
	a.eachSideFile(sides, func(side plan.Side, file plan.SideFile) {
		k.add(side.Name, side.Raw, file.Name, file.Codec).addID(contenthash.IdentifyFile(file.File))
	})
	for _, side := range stage.Sides {
		k.add(side.Name)
	}
	if stage.Samples != "" {
		k.add(mapSideOf(a.Plan.Stages[a.Plan.StageNamed(stage.Samples)].Shuffle))
	}
	if stage.Shuffle != nil {
		stage.Shuffle, stage.Sink = mapSideOf(stage.Shuffle), plan.Sink{}
	}
	stage.Name, stage.Sources, stage.Sides, stage.Repeat = "", nil, nil, nil
	return k.add(stage).key()
}

func (a *Attempt) eachSideFile(sides [][]plan.SideFile, visit func(plan.Side, plan.SideFile)) {
	for i, side := range a.VisibleSides {
		for _, file := range sides[i] {
			visit(side, file)
		}
	}
}

// mapSideOf leaves out a reducer that maps know nothing of, and the number of reducers that was asked for.
func mapSideOf(shuffle *plan.Shuffle) *plan.Shuffle {
	side := *shuffle
	if side.Reducers = 0; assignment.External(side.Reducer) != nil {
		side.Reducer = nil
	}
	return &side
}

// sourceKey covers what the maps of one source share.
func (a *Attempt) sourceKey(base string, index int) string {
	source := a.StagePlan().Sources[index]
	source.Inputs, source.Listing, source.LoopInvariant, source.Feedback = nil, plan.Listing{}, false, false
	return newKeyHash("source", index, source).addID(base).key()
}

// addPaths adds a file's name and times to a key where the mapper's input is that name.
func (a *Attempt) addPaths(k *keyHash, source int, file plan.File) {
	if planned := a.StagePlan().Sources[source]; planned.Format.Kind == plan.PathsFormat || planned.StageFormat.Kind == plan.PathsFormat {
		k.addRaw(a.stableName(file))
		if !isStaged(a.Staging, file) {
			k.addRaw(file.Pin)
		}
	}
}

// stableName is a file's path or, for one of the job's own parts, which lies elsewhere in every run, its name.
func (a *Attempt) stableName(file plan.File) string {
	if isStaged(a.Staging, file) {
		return output.NameOf(a.Staging, file)
	}
	return file.Path()
}

// reduceSideKey covers what is done to the output of a stage's maps.
func (a *Attempt) reduceSideKey(base string) string {
	stage := a.StagePlan()
	k := newKeyHash("reduce", stage.Shuffle, stage.Sink).addID(base)
	if stage.Samples != "" {
		k.add(a.Plan.Stages[a.Plan.StageNamed(stage.Samples)].Shuffle.Reducers)
	}
	return k.key()
}

// stageKey leaves out how the files are split and how many reducers are chosen: any run's result will do.
func (a *Attempt) stageKey(reduceSide string, sources []string, files [][]plan.File) string {
	k := newKeyHash("step").addID(reduceSide)
	for i, source := range sources {
		k.addID(source).add(len(files[i]))
		for _, file := range files[i] {
			a.addPaths(k.addID(contenthash.IdentifyFile(file)), i, file)
		}
	}
	return k.key()
}

// roundKey is stageKey for a round of a loop, whose files are known only once it has been split.
func roundKey(reduceSide string, maps []plan.TaskKey) string {
	k := newKeyHash("round").addID(reduceSide)
	for _, task := range maps {
		k.addID(task.Key)
	}
	return k.key()
}

// mapKeys gives the key of each of a layout's maps.
func (a *Attempt) mapKeys(sources []string, layout *plan.Layout) []string {
	partitions := newKeyHash(layout.Reducers, layout.Bounds).key()
	keys := make([]string, len(layout.Splits))
	for index, split := range layout.Splits {
		k := newKeyHash("map", partitions, split.FromStage, split.Header).addID(sources[split.Source])
		for _, piece := range split.Pieces {
			a.addPaths(k.addID(contenthash.IdentifyPiece(piece)), split.Source, piece.File)
		}
		keys[index] = k.key()
	}
	return keys
}

// reduceKey has the digest of each map's output, so that it never mixes with that of a random mapper's other run.
func (a *Attempt) reduceKey(outputs []copier.MapOutput) string {
	reuse := a.Layout.Reuse
	k := newKeyHash("reduce", a.Index).addID(reuse.Reduce)
	for i, task := range reuse.Maps {
		k.addID(task.Key).addRaw(outputs[i].Digest)
	}
	return k.key()
}

// countersFile stands, among the variables, for the file of the finished steps' counters.
const countersFile depend.Variable = 1 << 7

// stageVariables gives the values that all of a stage's commands get, and that are in no key.
func (a *Attempt) stageVariables() map[uint8]string {
	counters := a.Counters.Flat()
	// These tell how a run went, and nothing of its data.
	for _, name := range []string{counter.MapReused, counter.MapLocal, counter.MapRackLocal, counter.SpillFiles, counter.ShuffleBytes} {
		delete(counters, name)
	}
	return map[uint8]string{
		uint8(depend.JobName): newKeyHash(a.Plan.Name, a.StagePlan().Name).key(),
		uint8(countersFile):   newKeyHash(counters).key(),
	}
}

// variables gives those of one task.
func (a *Attempt) variables() map[uint8]string {
	values := a.stageVariables()
	values[uint8(depend.TaskNumber)], values[uint8(depend.MapCount)] = strconv.Itoa(a.Index), strconv.Itoa(a.Maps)
	ranges := newKeyHash()
	for _, piece := range a.Split().Pieces {
		ranges.addRaw(fmt.Sprint(piece.Start, piece.End, a.stableName(piece.File)))
	}
	values[uint8(depend.InputFile)] = ranges.key()
	return values
}

func isStaged(staging string, file plan.File) bool {
	_, inside := storage.Within(staging, file.Location)
	return inside
}
