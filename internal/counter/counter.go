// Package counter defines the engine's counters, and the Set that holds them together with those that commands report.
package counter

import (
	"slices"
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

// hidden is the prefix of counters that users never see.
const hidden = "_"

// Uncacheable counts the tasks that make their stage's result unfit for the cache.
const Uncacheable = hidden + "unkept"

// DependsOn, followed by a dependency set's ID, counts the tasks that have that set.
const DependsOn = hidden + "depends."

// Untraced counts the tasks that ran commands, but for which no DependsOn says what they read.
const Untraced = hidden + "untraced"

// ReadsRound counts the loop-invariant maps whose commands read the round number, so that their output cannot be
// reused.
const ReadsRound = hidden + "sees-round"

// SkippedIn returns the key that counts the skipped bad lines of one of a stage's sources.
func SkippedIn(source int) string { return hidden + "skipped." + strconv.Itoa(source) }

// ReadIn returns the key that counts the lines read from a source that has skip_bad_lines.
func ReadIn(source int) string { return hidden + "read." + strconv.Itoa(source) }

// OutputTable can be passed as the source argument of JSONMaps, MapsWithoutColumn and UnseenColumns. They then
// describe the columns that output_lines = "jsonl" picks from a step's output, and count output parts instead of maps.
const OutputTable = -1

// JSONMaps returns the key that counts the maps of a source that picked columns from JSON lines.
func JSONMaps(source int) string { return hidden + "json." + strconv.Itoa(source) }

// MapsWithoutColumn returns the key that counts those of the JSONMaps in which no line had the column with this index.
func MapsWithoutColumn(source, column int) string {
	return JSONMaps(source) + "." + strconv.Itoa(column)
}

// UnseenColumns returns those of a source's columns that no JSON line had in any map, and so may be misspelt.
func (s Set) UnseenColumns(source int, columns []string) (unseen []string) {
	for i, column := range columns {
		if maps := s[JSONMaps(source)]; maps > 0 && s[MapsWithoutColumn(source, i)] == maps {
			unseen = append(unseen, column)
		}
	}
	return unseen
}

// A Set holds counters by key: an engine counter's name, or the result of UserKey.
type Set map[string]int64

// UserKey returns the key of a counter that a command reports. Neither part can hold a comma, so the key never collides with
// the engine's, and can be split even if the group holds dots.
func UserKey(group, name string) string { return group + "," + name }

// SplitUserKey undoes UserKey. It reports false for an engine counter.
func SplitUserKey(key string) (group, name string, ok bool) { return strings.Cut(key, ",") }

// KeyOf returns the key of a command's counter from its GROUP.NAME, split at the last dot.
func KeyOf(name string) string {
	dot := strings.LastIndexByte(name, '.')
	return UserKey(name[:max(dot, 0)], name[dot+1:])
}

func nameOf(key string) string {
	key, _, _ = splitDigitKey(key)
	return strings.Replace(key, ",", ".", 1)
}

// Add adds other to s.
func (s Set) Add(other Set) {
	for key, n := range other {
		s[key] += n
	}
}

// Flat returns the counters under the names that users see, GROUP.NAME. If a command uses an engine counter's name, the
// engine's value wins.
func (s Set) Flat() map[string]int64 {
	flat := make(map[string]int64, len(s))
	for key, n := range s {
		name := nameOf(key)
		if name == key && strings.HasPrefix(key, hidden) || IsDigit(key) {
			continue
		}
		if _, taken := s[name]; name == key || !taken {
			flat[name] += n
		}
	}
	return flat
}

// DependencySets returns, in order, the IDs that the DependsOn counters list.
func (s Set) DependencySets() (ids []string) {
	for key, tasks := range s {
		if id, isSet := strings.CutPrefix(key, DependsOn); isSet && tasks > 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
