// Package conf reads job files. It checks everything that the text alone decides, and refuses a
// mistake with its file, its line and the likely fix. It looks at no other file: paths stay as they
// were written. The file job.toml in this folder shows every key.
package conf

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"
)

// A Job is a job file's content, with defaults filled in.
type Job struct {
	Table
	Name string
	// Output is empty if the file leaves it to the command line.
	Output   string
	IfExists string // "fail", "skip" or "replace".

	Files, Archives []string
	Setup           *Command
	Env             map[string]string
	PassEnv         []string

	Attempts  int
	Speculate bool
	Sandbox   bool
	Priority  int
	// TaskMemory and MaxRunning are zero for no bound.
	TaskMemory int64
	MaxRunning int
	// IdleTimeout and Timeout are zero for no bound.
	IdleTimeout, Timeout time.Duration
	OKExitCodes          []int
	// SortBuffer and SpillAt are zero where the engine chooses.
	SortBuffer int64
	SpillAt    float64

	// Steps holds the one step whose settings are at the top of the file.
	Steps []Step
}

// A Step says how map output becomes a result.
type Step struct {
	Table
	// Sources holds the one source whose settings are beside the step's.
	Sources           []Source
	Reducer, Combiner *Command
	// Reducers is zero where the engine chooses, or the step is MapOnly.
	Reducers  int
	Separator string
	KeyFields int
	Sort      string
	DropKey   bool
	Compress  string // "gzip", "zstd" or empty.
}

// MapOnly reports whether the step's result is its mappers' output, in input order.
func (s *Step) MapOnly() bool {
	if s.Has("reducers") {
		return s.Reducers == 0
	}
	return s.Reducer == nil && s.Sort == ""
}

// A Source says how input reaches a mapper.
type Source struct {
	Table
	// Input is empty if the file leaves it to the command line.
	Input        []string
	AllowMissing bool
	Mapper       *Command

	Format          string // "lines", "csv" or "paths".
	CSVDelimiter    string
	Header          string // "skip", "repeat" or empty.
	TitleLines      int
	RecordDelimiter string
	Encoding        string

	// SplitSize is zero where the engine chooses.
	SplitSize    int64
	LinesPerTask int
	Pack         bool
}

// A Command is a Script for bash, an Argv to run as it is, or the name of a Builtin, such as "sum".
type Command struct {
	Script  string
	Argv    []string
	Builtin string
}

// Load reads and checks a job file.
func Load(path string) (*Job, error) {
	top, err := readTable(path)
	if err != nil {
		return nil, err
	}
	job := newJob(DefaultName(path), top)
	if err := top.decode(job.topSettings()); err != nil {
		return nil, err
	}
	if err := job.check(); err != nil {
		return nil, err
	}
	return job, nil
}

// DefaultName is the name of a job whose file gives it none: the file's, less its extension.
func DefaultName(path string) string {
	name := filepath.Base(path)
	return cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), name)
}

func newJob(name string, top Table) *Job {
	source := Source{Table: top, Format: "lines", CSVDelimiter: ",", Pack: true}
	step := Step{Table: top, Sources: []Source{source}, Separator: "\t", KeyFields: 1}
	return &Job{
		Table: top, Name: name, IfExists: "fail", Attempts: 4, Speculate: true, IdleTimeout: 10 * time.Minute,
		OKExitCodes: []int{0}, Steps: []Step{step},
	}
}
