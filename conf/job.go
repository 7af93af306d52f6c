// Package conf reads job files. It checks everything that the text alone decides, and refuses a
// mistake with its file, its line and the likely fix. It looks at no other file: paths stay as they
// were written. The TOML files in this folder show every key.
package conf

import (
	"cmp"
	"path/filepath"
	"slices"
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
	// Requirements is the path of a file in pip's format, or empty.
	Requirements string
	Setup        *Command
	Env          map[string]string
	PassEnv      []string

	Attempts  int
	Speculate bool
	Sandbox   bool
	Priority  int
	// Incremental lets runs reuse each other's work.
	Incremental bool
	// Observe has the engine see what commands read. Without it nothing is reused.
	Observe bool
	// TaskMemory and MaxRunning are zero for no bound.
	TaskMemory int64
	MaxRunning int
	// IdleTimeout and Timeout are zero for no bound.
	IdleTimeout, Timeout time.Duration
	OKExitCodes          []int
	// SortBuffer and SpillAt are zero where the engine chooses.
	SortBuffer int64
	SpillAt    float64

	// Params are in the file's order. Paths and variables keep their templates as they were written.
	Params []Param
	// Timezone is empty for UTC.
	Timezone string
	Expect   []Condition
	Notify   *Notify
	Schedule *Schedule

	// Steps read only from earlier steps, and the last writes Output. A plain job has one.
	Steps []Step
}

// A Source says how input reaches a mapper.
type Source struct {
	Table
	// Input is empty if the file leaves it to the command line.
	Input []string
	// Inherits says that Input is the step's, and Fed that a loop replaces it with each round's result.
	Inherits, Fed bool
	AllowMissing  bool
	// Exclude holds patterns of input files to leave out.
	Exclude []string
	// Raw takes the input's bytes as lines whatever they look like, and unpacks nothing.
	Raw bool
	// Live always leaves out a last line that has no newline.
	Live   bool
	Mapper *Command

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
	SkipBadLines int
}

// ReadsOnlySteps reports whether all of the source's input is the results of earlier steps.
func (s *Source) ReadsOnlySteps() bool {
	return len(s.Input) > 0 && !slices.ContainsFunc(s.Input, func(input string) bool { return !strings.HasPrefix(input, stepPrefix) })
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
	job := newJob(defaultName(path), top)
	for _, pass := range []func() error{top.file.checkBackspaces, job.read, job.checkSwallowedKeys, job.link, job.check} {
		if err := pass(); err != nil {
			return nil, err
		}
	}
	return job, nil
}

// defaultName is the name of a job whose file gives it none: the file's, less its extension.
func defaultName(path string) string {
	name := filepath.Base(path)
	return cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), name)
}

func newJob(name string, top Table) *Job {
	return &Job{
		Table: top, Name: name, IfExists: "fail", Attempts: 4, Speculate: true, Observe: true, IdleTimeout: 10 * time.Minute,
		OKExitCodes: []int{0},
	}
}

func newSource(table Table) Source {
	return Source{Table: table, Format: "lines", CSVDelimiter: ",", Pack: true}
}
