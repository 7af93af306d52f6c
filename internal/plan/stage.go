package plan

// A Stage maps its sources and, if it has a Shuffle, sorts and reduces what they emit.
// Without one, each map writes a part, in input order.
type Stage struct {
	Name string `json:"name"`
	// Sources are in order: a key's records from an earlier source come first.
	Sources []Source          `json:"sources"`
	Sides   []Side            `json:"sides,omitempty"`
	Shuffle *Shuffle          `json:"shuffle,omitempty"`
	Sink    Sink              `json:"sink,omitzero"`
	Repeat  *Repeat           `json:"repeat,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// StopEarly lets the stage's commands succeed with input unread.
	StopEarly bool `json:"stop_early,omitempty"`
	// Bisect lets a task's last attempt run its command again, to find the line or key that it fails on.
	Bisect bool `json:"blame,omitempty"`
	// Auxiliary marks a stage that only serves another. Users see neither it nor its counters, and
	// its failures go by the name of the stage that reads it.
	Auxiliary bool `json:"auxiliary,omitempty"`
	// Samples names the stage whose map output this one samples, for that stage's Total order.
	Samples string `json:"samples,omitempty"`
}

// A Side is a data set that every task of a stage finds in a folder called Name.
type Side struct {
	Name   string  `json:"name"`
	Inputs []Input `json:"inputs"`
	// Feedback is as for a Source.
	Feedback bool `json:"fed,omitempty"`
	// Raw has the files arrive exactly as they are stored: nothing is unpacked, renamed or converted.
	Raw bool `json:"raw,omitempty"`
	// AllowMissing accepts an input that matches nothing.
	AllowMissing bool `json:"allow_missing,omitempty"`
}

// Repeat loops over the stages from From to this one, whose result goes to their Fed sources and sides.
type Repeat struct {
	From string `json:"from,omitempty"`
	Max  int    `json:"max"`
	// UntilZero names a counter that ends the loop.
	UntilZero string `json:"until_zero,omitempty"`
	KeepAll   bool   `json:"keep_all,omitempty"`
}

// A Shuffle brings the records of each key together at one reducer.
type Shuffle struct {
	// Reducers is the number of partitions. Zero leaves it to the input's size and the slots.
	Reducers int `json:"reducers,omitempty"`
	// Key finds the key of a record framed as Lines. Other framings carry their own.
	Key         Key         `json:"key,omitzero"`
	Partitioner Partitioner `json:"partitioner,omitzero"`
	Order       Order       `json:"order,omitzero"`
	// Total, if set, replaces the Partitioner.
	Total *TotalOrder `json:"total,omitempty"`

	Combiner *Command `json:"combiner,omitempty"`
	// Reducer is nil where the sorted records are the result.
	Reducer *Command `json:"reducer,omitempty"`
	// DropIdleReducerOutput drops the output and counters of a reducer that got no record.
	DropIdleReducerOutput bool `json:"mute_idle_reducers,omitempty"`

	// SortBuffer is a map's buffer in bytes, SpillAt the share of it that starts a spill, and
	// FanIn the most runs merged at once. Zero leaves each to the engine.
	SortBuffer int64   `json:"sort_buffer,omitempty"`
	SpillAt    float64 `json:"spill_at,omitempty"`
	FanIn      int     `json:"fan_in,omitempty"`
}

// A TotalOrder gives each reducer a range of the Order, so that the parts are sorted as a whole.
type TotalOrder struct {
	// Sample names the side from which the listing takes the Layout's Bounds. Tasks do not see it.
	Sample string `json:"sample"`
	// Keys is how many of the Order's first keys choose the reducer.
	Keys int `json:"keys,omitempty"`
}

// A Key is the first Fields fields of a line. A line with fewer is all key.
type Key struct {
	Separator string `json:"separator"`
	Fields    int    `json:"fields"`
}

// A Sink says how a stage's records become part files.
type Sink struct {
	Framing Framing `json:"framing,omitzero"`
	// DropKey removes this key, and the separator after it, from each line.
	DropKey *Key  `json:"drop_key,omitempty"`
	Codec   Codec `json:"codec,omitempty"`
	// FolderSeparator is a separator. Each line goes, less its first field, into the folder that the field names.
	FolderSeparator string `json:"folder_by,omitempty"`
	// OmitEmpty writes no part for a task without records.
	OmitEmpty bool `json:"omit_empty,omitempty"`
	// TaskOutputDir gives every task a folder whose content is published with the parts.
	TaskOutputDir bool `json:"side_files,omitempty"`
}

// A Codec is a compression format. The zero value is none.
type Codec string

// The codecs. Each is also the suffix of its files.
const (
	Gzip  Codec = ".gz"
	Bzip2 Codec = ".bz2"
	Zstd  Codec = ".zst"
	XZ    Codec = ".xz"
	Zlib  Codec = ".deflate"
	// Snappy and LZ4 are blocks in Hadoop's framing, not the stream formats of those names.
	Snappy Codec = ".snappy"
	LZ4    Codec = ".lz4"
)
