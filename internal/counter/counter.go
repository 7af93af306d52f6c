// Package counter names the engine's counters and adds them up with the user's.
package counter

import (
	"strconv"
	"strings"
)

// The engine's counters.
const (
	InputFiles         = "input.files"
	InputLines         = "input.lines"
	InputBytes         = "input.bytes"
	MapTasks           = "map.tasks"
	MapReused          = "map.reused"
	MapLocal           = "map.local"
	MapRackLocal       = "map.rack_local"
	MapOutputLines     = "map.output_lines"
	MapSkippedLines    = "map.skipped_lines"
	CombineInputLines  = "combine.input_lines"
	CombineOutputLines = "combine.output_lines"
	SpillFiles         = "spill.files"
	ShuffleBytes       = "shuffle.bytes"
	ReduceTasks        = "reduce.tasks"
	ReduceInputLines   = "reduce.input_lines"
	ReduceInputKeys    = "reduce.input_keys"
	OutputLines        = "output.lines"
	OutputBytes        = "output.bytes"
)

// Engine lists the engine's counters. A job reports only those that had something to count.
var Engine = []string{
	InputFiles, InputLines, InputBytes, MapTasks, MapReused, MapLocal, MapRackLocal, MapOutputLines, MapSkippedLines, CombineInputLines,
	CombineOutputLines, SpillFiles, ShuffleBytes, ReduceTasks, ReduceInputLines, ReduceInputKeys, OutputLines, OutputBytes,
}

// unseen starts the keys of counters that only the engine reads.
const unseen = "_"

// Uncacheable is the key for the tasks that keep their step's result out of the cache.
const Uncacheable = unseen + "unkept"

// DependsOn and the ID of a dependency set are the key for the tasks that have that set.
const DependsOn = unseen + "depends."

// ReadsRound is the key for a map of a steady source whose commands turned out to know the round.
const ReadsRound = unseen + "sees-round"

// SkippedIn is the key for the lines that were skipped in one source of a stage.
func SkippedIn(source int) string { return unseen + "skipped." + strconv.Itoa(source) }

// ReadIn is the key for the lines that were read from a source that may skip some.
func ReadIn(source int) string { return unseen + "read." + strconv.Itoa(source) }

// A Set holds counters by key: an engine counter's name, or the result of UserKey.
type Set map[string]int64

// UserKey is the key of a counter that a command reports. Neither part can hold a comma, so the
// key stays apart from the engine's and splits again even if the group holds dots.
func UserKey(group, name string) string { return group + "," + name }

// SplitUserKey undoes UserKey. It reports false for an engine counter.
func SplitUserKey(key string) (group, name string, ok bool) { return strings.Cut(key, ",") }

// KeyOf gives the key of a command's counter from its GROUP.NAME. The last dot divides the two.
func KeyOf(name string) string {
	dot := strings.LastIndexByte(name, '.')
	return UserKey(name[:max(dot, 0)], name[dot+1:])
}

func nameOf(key string) string { return strings.Replace(key, ",", ".", 1) }

// Add adds other to s.
func (s Set) Add(other Set) {
	for key, n := range other {
		s[key] += n
	}
}

// Flat gives the counters under the names that users see, GROUP.NAME. Where a command reports a
// name of the engine's, the engine's value stands.
func (s Set) Flat() map[string]int64 {
	flat := make(map[string]int64, len(s))
	for key, n := range s {
		name := nameOf(key)
		if name == key && strings.HasPrefix(key, unseen) {
			continue
		}
		if _, taken := s[name]; name == key || !taken {
			flat[name] += n
		}
	}
	return flat
}
