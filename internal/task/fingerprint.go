package task

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"hash"
	"os"
	"path"

	"sluice/internal/counter"
	"sluice/internal/output"
	"sluice/internal/plan"
	"sluice/internal/release"
)

// A fingerprint gathers all that can change some output, and gives its key in the cache. Settings
// go in whole, less those that are known not to matter, so that a new one counts by default.
type fingerprint struct {
	sum hash.Hash
	// unknown is set once a file has gone in whose version cannot be told.
	unknown bool
	buffer  []byte
}

func newFingerprint(values ...any) *fingerprint {
	return (&fingerprint{sum: sha256.New()}).add(values...)
}

func (f *fingerprint) add(values ...any) *fingerprint {
	f.unknown = json.NewEncoder(f.sum).Encode(values) != nil || f.unknown
	return f
}

// addRaw takes texts that need not be UTF-8, and is quick enough for a million files.
func (f *fingerprint) addRaw(number int64, texts ...string) {
	f.buffer = binary.AppendVarint(f.buffer[:0], number)
	for _, text := range texts {
		f.buffer = append(binary.AppendUvarint(f.buffer, uint64(len(text))), text...)
	}
	f.sum.Write(f.buffer)
}

// addFile knows an outside file by its location and version, and one of the job's own by its
// content and by as much of its name as matters.
func (f *fingerprint) addFile(file plan.File, nameOf func(plan.File) string) {
	name := file.Location
	if file.Content != "" {
		name = nameOf(file)
	}
	f.addRaw(file.Size, name, file.Pin, file.Content)
	f.unknown = f.unknown || file.Pin == "" && file.Content == ""
}

// key is empty if the output must not be cached.
func (f *fingerprint) key() string {
	if f.unknown {
		return ""
	}
	return hex.EncodeToString(f.sum.Sum(nil))
}

// site stands for what this executor adds to a job. The form of map output is private to one build.
func (s Spec) site(salt string) string {
	f := newFingerprint(salt, release.ID())
	for _, name := range s.Job.Environment.Pass {
		value, isSet := os.LookupEnv(name)
		f.add(isSet).addRaw(0, name, value)
	}
	return f.key()
}

// groundwork is the key of what all of a stage's tasks share, the sample of a total order aside.
func (s Spec) groundwork(sides [][]plan.SideFile) string {
	job, stage := *s.Job, s.Job.Stages[s.Stage]
	if !job.HasSteps() {
		stage.Name = ""
	}
	job.Name, job.Folder, job.Stages, job.Output, job.Bundle = "", "", nil, plan.Output{}, ""
	job.Attempts, job.Speculate, job.Priority, job.MaxRunning, job.TaskMemory, job.IdleTimeout, job.Timeout = 0, false, 0, 0, 0, 0, 0
	job.Schedule, job.Expect, job.Warnings = nil, nil, nil
	f := newFingerprint(s.site(""), s.Round, job)
	f.addOutsideCode(s.Job.Folder, job.Setup)
	for i, side := range stage.Sides {
		if stage.Shuffle != nil && stage.Shuffle.Total != nil && stage.Shuffle.Total.Sample == side.Name {
			continue
		}
		f.add(side.Name, side.Raw, len(sides[i]))
		for _, file := range sides[i] {
			f.addRaw(0, string(file.Name), string(file.Codec))
			f.addFile(file.File, suffixOf)
		}
	}
	if stage.Samples != "" {
		f.add(mapSideOf(s.Job.Stages[s.Job.StageNamed(stage.Samples)].Shuffle))
	}
	if stage.Shuffle != nil {
		stage.Shuffle, stage.Sink = mapSideOf(stage.Shuffle), plan.Sink{}
	}
	stage.Sources, stage.Sides, stage.Repeat = nil, nil, nil
	return f.add(stage).key()
}

func suffixOf(file plan.File) string { return path.Ext(file.Location) }

// mapSideOf leaves out a reducer that maps know nothing of, and the number of reducers that was asked for.
func mapSideOf(shuffle *plan.Shuffle) *plan.Shuffle {
	side := *shuffle
	if side.Reducers = 0; process(side.Reducer) != nil {
		side.Reducer = nil
	}
	return &side
}

// A sourcePrint is what the fingerprints of one source's maps share.
type sourcePrint struct {
	key    string
	uses   plan.Uses
	nameOf func(plan.File) string
}

func (s Spec) printSource(groundwork string, index int) sourcePrint {
	stage := &s.Job.Stages[s.Stage]
	source, commands := stage.Sources[index], []*plan.Command{stage.Sources[index].Mapper}
	if stage.Shuffle != nil {
		commands = append(commands, stage.Shuffle.Combiner)
	}
	p := sourcePrint{uses: usesOf(commands...), nameOf: suffixOf}
	if !source.Splitting.Pack || source.StageFormat.Kind == plan.PathsFormat { // The mapper may see the name.
		p.nameOf = func(file plan.File) string { return output.NameOf(s.Staging, file) }
	}
	source.Inputs, source.Listing, source.Steady, source.Fed = nil, plan.Listing{}, false, false
	f := newFingerprint("source", groundwork, index, source, s.seenBy(p.uses))
	f.addOutsideCode(s.Job.Folder, commands...)
	f.unknown = f.unknown || groundwork == ""
	p.key = f.key()
	return p
}

func usesOf(commands ...*plan.Command) (all plan.Uses) {
	for _, command := range commands {
		if command != nil && command.Uses != nil {
			u := command.Uses
			all = plan.Uses{Task: all.Task || u.Task, Maps: all.Maps || u.Maps, Counters: all.Counters || u.Counters, JobName: all.JobName || u.JobName}
		}
	}
	return all
}

// seenBy gives the values that commands look at, and that are the same for all of a stage's tasks.
func (s Spec) seenBy(uses plan.Uses) (seen []any) {
	if uses.JobName {
		seen = append(seen, s.Job.Name, s.Job.Stages[s.Stage].Name)
	}
	if uses.Counters {
		counters := s.Counters.Flat()
		// These tell how a run went, and nothing of its data.
		for _, name := range []string{counter.MapReused, counter.MapLocal, counter.MapRackLocal, counter.SpillFiles, counter.ShuffleBytes} {
			delete(counters, name)
		}
		seen = append(seen, counters)
	}
	return seen
}

// stepKey leaves out how the files are split and how many reducers are chosen: any run's result will do.
func (s Spec) stepKey(sources []sourcePrint, files [][]plan.File) string {
	stage := &s.Job.Stages[s.Stage]
	f := newFingerprint("step", stage.Shuffle, stage.Sink)
	if stage.Shuffle != nil {
		f.add(s.seenBy(usesOf(stage.Shuffle.Reducer)))
		f.addOutsideCode(s.Job.Folder, stage.Shuffle.Reducer)
	} else if stage.Samples != "" {
		f.add(s.Job.Stages[s.Job.StageNamed(stage.Samples)].Shuffle.Reducers)
	}
	for i, source := range sources {
		f.add(source.key, len(files[i]))
		f.unknown = f.unknown || source.key == ""
		for _, file := range files[i] {
			f.addFile(file, source.nameOf)
		}
	}
	return f.key()
}

// mapKeys gives the key of each of a layout's maps.
func mapKeys(sources []sourcePrint, layout *plan.Layout) []string {
	partitions := newFingerprint(layout.Reducers, layout.Bounds).key()
	keys := make([]string, len(layout.Splits))
	for index, split := range layout.Splits {
		source := sources[split.Source]
		f := newFingerprint("map", source.key, partitions, split.FromStage, split.Header)
		f.unknown = source.key == ""
		if source.uses.Task {
			f.add(index)
		}
		if source.uses.Maps {
			f.add(len(layout.Splits))
		}
		for _, piece := range split.Pieces {
			f.addFile(piece.File, source.nameOf)
			f.add(piece.Start, piece.End, piece.Exact, piece.CREnded, piece.File.Reading)
		}
		keys[index] = f.key()
	}
	return keys
}
