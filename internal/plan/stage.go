package plan

import "fmt"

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
	// Resources say what the stage's tasks reserve.
	Resources Resources `json:"resources,omitzero"`
	// StopEarly lets the stage's commands succeed with input unread.
	StopEarly bool `json:"stop_early,omitempty"`
	// Bisect lets a task's last attempt rerun its command on subsets of the input, to find the line or key that
	// makes it fail.
	Bisect bool `json:"blame,omitempty"`
	// Auxiliary marks a stage that exists only to serve another, such as a sampler. Users see neither it nor its
	// counters, and its failures are reported under the name of the stage that reads it.
	Auxiliary bool `json:"auxiliary,omitempty"`
	// Samples names the stage whose map output this one samples, to find the bounds of its total order.
	Samples string `json:"samples,omitempty"`
	// Exports names the stage whose parts this one copies into its own Sink. Such a stage runs no commands.
	Exports string `json:"exports,omitempty"`
	// Publish names a subfolder of the job's output in which the stage's parts are published too. It is never set in a
	// loop or on the last stage.
	Publish string `json:"publish,omitempty"`
}

// A Side is a side input: files that every task of a stage finds in a folder called Name.
type Side struct {
	Name   string  `json:"name"`
	Inputs []Input `json:"inputs"`
	// Feedback marks a side input in a loop that, after the first round, reads the previous round's result
	// instead.
	Feedback bool `json:"fed,omitempty"`
	// Raw delivers the files exactly as they are stored: nothing is unpacked, renamed or converted.
	Raw bool `json:"raw,omitempty"`
	// AllowMissing accepts an input that matches nothing.
	AllowMissing bool `json:"allow_missing,omitempty"`
}

// Repeat makes a loop of the stages from From to this one. Each round's result goes to the loop's sources and side
// inputs that have Feedback set.
type Repeat struct {
	From string `json:"from,omitempty"`
	Max  int    `json:"max"`
	// UntilZero names a counter. The loop ends after a round in which it is zero.
	UntilZero string `json:"until_zero,omitempty"`
	// Until, if set instead, ends the loop after a round in which it holds.
	Until *Threshold `json:"until,omitempty"`
	// FailAtMax fails the job if round Max ends with UntilZero or Until unmet. Otherwise that is a warning.
	FailAtMax bool `json:"fail_at_max,omitempty"`
	KeepAll   bool `json:"keep_all,omitempty"`
}

// A Threshold is a test on a counter or a sum.
type Threshold struct {
	// Name is GROUP.NAME, and Operator one of < <= == != >= >.
	Name     string  `json:"name"`
	Operator string  `json:"operator"`
	Limit    float64 `json:"limit"`
}

// Goal returns the test that ends the loop before Max, or nil if there is none.
func (r *Repeat) Goal() *Threshold {
	if r.UntilZero != "" {
		return &Threshold{Name: r.UntilZero, Operator: "=="}
	}
	return r.Until
}

// String returns the test as a clause: "kmeans.moved is zero", or "kmeans.shift < 0.001".
func (t *Threshold) String() string {
	if t.Operator == "==" && t.Limit == 0 {
		return t.Name + " is zero"
	}
	return fmt.Sprintf("%s %s %v", t.Name, t.Operator, t.Limit)
}

// A Shuffle brings the records of each key together at one reducer.
type Shuffle struct {
	// Reducers is the number of partitions. Zero lets the engine choose from the input's size and the number of
	// slots.
	Reducers int `json:"reducers,omitempty"`
	// Key says where the key ends in a record framed as Lines. Other framings delimit the key themselves.
	Key         Key         `json:"key,omitzero"`
	Partitioner Partitioner `json:"partitioner,omitzero"`
	Order       Order       `json:"order,omitzero"`
	// Total, if set, replaces the Partitioner.
	Total *TotalOrder `json:"total,omitempty"`

	Combiner *Command `json:"combiner,omitempty"`
	// Reducer is nil if the sorted records are the result.
	Reducer *Command `json:"reducer,omitempty"`
	// DropIdleReducerOutput drops the output and counters of a reducer that got no record.
	DropIdleReducerOutput bool `json:"mute_idle_reducers,omitempty"`

	// SortBuffer is the size of a map's sort buffer in bytes, SpillAt the fraction of it that starts a spill, and
	// FanIn the most runs merged at once. Zero lets the engine choose.
	SortBuffer int64   `json:"sort_buffer,omitempty"`
	SpillAt    float64 `json:"spill_at,omitempty"`
	FanIn      int     `json:"fan_in,omitempty"`
}

// MapBuiltin is the built-in that a map applies to its mapper's output, if any.
func (s *Shuffle) MapBuiltin() Builtin {
	switch {
	case s.Combiner != nil:
		return s.Combiner.Builtin
	case s.Reducer != nil:
		return s.Reducer.Builtin
	default:
		return ""
	}
}

// A TotalOrder gives each reducer one range of the Order, so that the parts are sorted across files.
type TotalOrder struct {
	// Sample names the side input from which split planning computes the Layout's Bounds. Commands do not see it.
	Sample string `json:"sample"`
	// Keys is how many leading sort keys of the Order decide the partition.
	Keys int `json:"keys,omitempty"`
}

// A Key is the first Fields fields of a line. A line with fewer is all key.
type Key struct {
	Separator string `json:"separator"`
	Fields    int    `json:"fields"`
}
