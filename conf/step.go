package conf

import (
	"errors"
	"fmt"
	"strings"
)

// A Step is one map, shuffle and reduce of a job.
type Step struct {
	Table
	// Name is the job's name if the file has no [[step]] tables.
	Name    string
	Sources []Source
	Sides   []Side
	// Env adds to the job's Env.
	Env map[string]string

	Reducer, Combiner *Command
	// StopEarly lets the step's commands succeed with input unread.
	StopEarly bool
	// Reducers is zero if the engine is to choose, or if the step is MapOnly.
	Reducers   int
	Separator  string
	KeyFields  int
	Sort       string
	TotalOrder bool

	DropKey            bool
	Compress           string // "gzip", "zstd" or empty.
	OutputByFirstField bool
	OutputFormat       string // "csv", "jsonl", "parquet" or empty.
	OutputColumns      []Column
	OutputLines        string // "tsv", "jsonl" or empty.
	CSVExact           bool
	// Publish names a subfolder of the job's output in which this step's result is published too.
	Publish string

	Repeat    *Repeat
	Resources Resources
}

func newStep(table Table) Step {
	return Step{Table: table, Separator: "\t", KeyFields: 1, Resources: Resources{Preemptible: true}}
}

func (s *Step) settings() []setting {
	return append([]setting{
		bind("reducer", &s.Reducer, reduction),
		bind("combiner", &s.Combiner, reduction),
		bind("reducers", &s.Reducers, between(0, maxReducers)),
		bind("separator", &s.Separator, separator),
		bind("key_fields", &s.KeyFields, between(1, maxCount)),
		bind("sort", &s.Sort, text),
		bind("drop_key", &s.DropKey, boolean),
		bind("compress", &s.Compress, oneOf("gzip", "zstd")),
		bind("total_order", &s.TotalOrder, boolean),
		bind("output_by_first_field", &s.OutputByFirstField, boolean),
		bind("output_format", &s.OutputFormat, oneOf("csv", "jsonl", "parquet")),
		bind("output_columns", &s.OutputColumns, outputColumns),
		bind("output_lines", &s.OutputLines, oneOf("tsv", "jsonl")),
		bind("csv_exact", &s.CSVExact, boolean),
		bind("publish", &s.Publish, publishedName),
		bind("stop_early", &s.StopEarly, boolean),
		{"side", s.readSides},
		{"repeat", s.readRepeat},
		nested("source"),
	}, s.Resources.settings()...)
}

// ownSettings returns the keys that a [[step]] shares by name with the job, but that apply only to the step.
func (s *Step) ownSettings() []setting {
	return []setting{
		bind("name", &s.Name, stepName),
		bind("env", &s.Env, variables),
		bind("task_memory", &s.Resources.TaskMemory, taskMemory),
		bind("max_running", &s.Resources.MaxRunning, between(1, maxCount)),
	}
}

// MapOnly reports whether the step's result is its mappers' output, in input order.
func (s *Step) MapOnly() bool {
	if s.Has("reducers") {
		return s.Reducers == 0
	}
	return s.Reducer == nil && s.Sort == "" && !s.TotalOrder
}

// A Side is a side input: files that each of a step's tasks finds in a folder. Table is the TOML table in which Name
// is a key.
type Side struct {
	Table
	Name  string
	Input []string
	// Fed is set if a loop replaces Input with each round's result.
	Fed bool
	// Raw delivers the files exactly as they are stored.
	Raw bool
	// AllowMissing is copied from the step's allow_missing.
	AllowMissing bool
}

// A Repeat makes a loop of the steps from the one named From through the one that has the Repeat.
type Repeat struct {
	Table
	From      string
	Max       int
	UntilZero string
	// Until is nil if the loop has no such condition.
	Until *Threshold
	AtMax string // "warn", "fail" or empty.
	Feeds string // "input", the name of a side input, or step:NAME.
	Keep  string // "last" or "all".
}

// A Threshold is a test on a counter or a sum, such as kmeans.shift < 0.001.
type Threshold struct {
	Name     string
	Operator string // "<", "<=", "==", "!=", ">=" or ">".
	Limit    float64
}

func (r *Repeat) settings() []setting {
	return []setting{
		bind("max", &r.Max, between(1, maxRounds)),
		bind("until_zero", &r.UntilZero, counterName),
		bind("until", &r.Until, threshold),
		bind("at_max", &r.AtMax, oneOf("warn", "fail")),
		bind("feeds", &r.Feeds, text),
		bind("from", &r.From, stepReference),
		bind("keep", &r.Keep, oneOf("last", "all")),
	}
}

// StepOf returns NAME if input has the form step:NAME.
func StepOf(input string) (name string, ok bool) {
	name, ok = strings.CutPrefix(input, stepPrefix)
	return strings.TrimSpace(name), ok
}

const stepPrefix = "step:"

func (s *Step) readSides(value any) error {
	if _, err := tableOf(`a table such as { lookup = "step:users" }`)(value); err != nil {
		return err
	}
	table := s.Inner("side")
	for _, name := range table.keys() {
		if !namePattern().MatchString(name) {
			return entryError{name, fmt.Errorf("names a folder, so it %w", errName)}
		}
		side := Side{Table: table, Name: name}
		side.AllowMissing, _ = s.values["allow_missing"].(bool) // A value of another type is reported when the sources are read.
		if err := side.read(); err != nil {
			return err
		}
		s.Sides = append(s.Sides, side)
	}
	return nil
}

// read accepts both forms of a side input: its paths alone, or a table with path and raw.
func (s *Side) read() (err error) {
	paths := nonEmpty(listOf(text))
	if s.AllowMissing { // Check the pattern now: with allow_missing, a mistyped path would silently match nothing.
		paths = nonEmpty(listOf(checked(checkPattern)))
	}
	if _, isTable := s.values[s.Name].(map[string]any); isTable {
		settings := []setting{bind("path", &s.Input, paths), bind("raw", &s.Raw, boolean)}
		if err := s.Inner(s.Name).decodeBelow("a side input", "out of the side input's table", settings); err != nil {
			return err
		}
	} else {
		s.Input, err = paths(s.values[s.Name])
	}
	if err == nil && s.Input == nil {
		err = errors.New(`names no files; add path = "PATH"`)
	}
	if err != nil {
		return entryError{s.Name, err}
	}
	return nil
}

func (s *Step) readRepeat(value any) error {
	if _, err := tableOf("a table such as { max = 20 }")(value); err != nil {
		return err
	}
	s.Repeat = &Repeat{Table: s.Inner("repeat"), Feeds: "input", Keep: "last"}
	if err := s.Repeat.decodeBelow("repeat", "out of that table", s.Repeat.settings()); err != nil {
		return err
	}
	if s.Repeat.Max == 0 {
		return errors.New("needs max, the most rounds to run, so that it is sure to end; add max = 20, say")
	}
	switch key := s.Repeat.firstOf("until", "until_zero"); {
	case key == "until" && s.Repeat.Has("until_zero"):
		return errors.New("has both until and until_zero; keep one")
	case key == "" && s.Repeat.Has("at_max"):
		return errors.New("has at_max, but neither until nor until_zero, so reaching max is its normal end")
	}
	return nil
}

var (
	// namePattern is compiled on first use, because that is slow and most jobs name no step.
	namePattern = lazyRegexp(`^[\pL\pN_]([\pL\pM\pN_. -]{0,58}[\pL\pM\pN_.-])?$`)
	errName     = errors.New("must be at most 60 letters, digits, spaces, _ . or -, and start with a letter, a digit or _")
)

func stepName(value any) (string, error) {
	name, err := text(value)
	if err == nil && !namePattern().MatchString(name) {
		err = errName
	}
	return name, err
}

// stepReference reads a step's name, with or without the step: prefix.
func stepReference(value any) (string, error) {
	written, err := text(value)
	name, _ := StepOf(written)
	return name, err
}

func counterName(value any) (string, error) {
	name, err := text(value)
	if err == nil && (!strings.Contains(name, ".") || strings.Contains(name, ",")) {
		err = expected(`a counter's GROUP.NAME, such as "kmeans.moved"`, value)
	}
	return name, err
}
