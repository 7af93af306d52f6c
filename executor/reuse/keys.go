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

// The cache keys build on each other:
//
//	base         the build, the round, the job's and stage's settings, and the side inputs
//	source       base + one source's mapper and format
//	map          source + the number of reducers + the content of the split
//	reduce-side  base + the reducer and the sink
//	reduce       reduce-side + the partition + every map's key and output digest
//	stage        reduce-side + every source + the content of every input file

// A keyHash builds a cache key. Callers add whole structs after clearing the fields that cannot affect the
// output, so that a new setting is part of the key by default.
type keyHash struct {
	sum hash.Hash
	// unknown is set once something has been added whose version cannot be determined.
	unknown bool
	buffer  []byte
}

func newKeyHash(values ...any) *keyHash { return (&keyHash{sum: sha256.New()}).add(values...) }

func (k *keyHash) add(values ...any) *keyHash {
	k.unknown = json.NewEncoder(k.sum).Encode(values) != nil || k.unknown
	return k
}

// addRaw adds a string that need not be UTF-8. It is fast enough for a million files.
func (k *keyHash) addRaw(text string) *keyHash {
	k.buffer = append(binary.AppendUvarint(k.buffer[:0], uint64(len(text))), text...)
	k.sum.Write(k.buffer)
	return k
}

// addID adds another key or a content hash. An empty one makes this key unknown too.
func (k *keyHash) addID(identity string) *keyHash {
	k.unknown = k.unknown || identity == ""
	return k.addRaw(identity)
}

// key returns "" if the key is unknown, in which case the output must not be saved.
func (k *keyHash) key() string {
	if k.unknown {
		return ""
	}
	return hex.EncodeToString(k.sum.Sum(nil))
}

// baseKey hashes what all of a stage's tasks share, except the sampled keys for total_order.
func (a *Attempt) baseKey(sides [][]plan.SideFile) string {
	job, stage := a.Plan.WithoutRunSettings(), *a.StagePlan()
	job.Name, job.Folder, job.Stages, job.Output, job.ToStdout = "", "", nil, plan.Output{}, false
	job.Setup, job.Requirements, job.Expect, job.ParamsHash = nil, nil, nil, ""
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
	stage.Name, stage.Sources, stage.Sides, stage.Repeat, stage.Resources = "", nil, nil, nil, plan.Resources{}
	return k.add(stage).key()
}

func (a *Attempt) eachSideFile(sides [][]plan.SideFile, visit func(plan.Side, plan.SideFile)) {
	for i, side := range a.VisibleSides {
		for _, file := range sides[i] {
			visit(side, file)
		}
	}
}

// mapSideOf returns only the shuffle settings that affect a map's output. It clears an external reducer and the
// requested number of reducers.
func mapSideOf(shuffle *plan.Shuffle) *plan.Shuffle {
	side := *shuffle
	side.Reducers = 0
	if assignment.External(side.Reducer) != nil {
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

// addPaths adds a file's name and version to a key if the mapper is given paths, not contents.
func (a *Attempt) addPaths(k *keyHash, source int, file plan.File) {
	if planned := a.StagePlan().Sources[source]; planned.Format.Kind == plan.PathsFormat || planned.StageFormat.Kind == plan.PathsFormat {
		k.addRaw(a.stableName(file))
		if !isStaged(a.Staging, file) {
			k.addRaw(file.Pin)
		}
	}
}

// stableName names a file the same way in every run: by its path or, for a part in this job's staging, by the
// part's name.
func (a *Attempt) stableName(file plan.File) string {
	if isStaged(a.Staging, file) {
		return output.PartNameOf(a.Staging, file)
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

// stageKey identifies a whole stage's result. It leaves out the splits and an automatic number of reducers,
// since any choice of those gives a valid result.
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

// roundKey is stageKey for a round of a loop. It uses the maps' keys, since a round's input is known only
// after it has been split.
func roundKey(reduceSide string, maps []plan.TaskKey) string {
	k := newKeyHash("round").addID(reduceSide)
	for _, task := range maps {
		k.addID(task.Key)
	}
	return k.key()
}

// mapKeys returns the key of each map in a layout.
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

// reduceKey includes the digest of each map's output. A nondeterministic mapper may have produced different
// output under the same map key.
func (a *Attempt) reduceKey(outputs []copier.MapOutput) string {
	reuse := a.Layout.Reuse
	k := newKeyHash("reduce", a.Index).addID(reuse.Reduce)
	for i, task := range reuse.Maps {
		k.addID(task.Key).addRaw(outputs[i].Digest)
	}
	return k.key()
}

// countersFile is a pseudo-variable for the content of the file that SLUICE_COUNTERS names.
const countersFile depend.Variable = 1 << 7

// stageVariables hashes the environment variables that are the same for all of a stage's commands. The cache keys omit
// them, since they affect only code that mentions their names.
func (a *Attempt) stageVariables() map[uint8]string {
	counters := a.Counters.Values()
	// These counters describe how a run went, not its data.
	for _, name := range []string{counter.MapReused, counter.MapLocal, counter.MapRackLocal, counter.SpillFiles, counter.ShuffleBytes} {
		delete(counters, name)
	}
	resources := a.StagePlan().Resources
	return map[uint8]string{
		uint8(depend.Processors): fmt.Sprint(resources.Map.CPUs, resources.Reduce.CPUs),
		uint8(depend.GPUs):       fmt.Sprint(resources.Map.GPUs, resources.Reduce.GPUs),
		uint8(depend.JobName):    newKeyHash(a.Plan.Name, a.StagePlan().Name).key(),
		uint8(countersFile):      newKeyHash(counters).key(),
	}
}

// variables is stageVariables plus those that differ between tasks.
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
