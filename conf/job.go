// Package conf parses job files and sluice.toml. It checks everything that can be decided from the text alone, and
// reports a mistake with its file, its line and the likely fix. It opens no other file, and leaves paths and
// templates as they were written.
//
// Load returns a Job, which has Steps, which have Sources. Each of the three types is declared beside the table of
// its keys, in job.go, step.go and source.go. The TOML files in this folder show every key.
package conf

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxReducers = 10_000
	maxSteps    = 1000
	// maxRounds has five digits, so that the zero-padded folder names round-NNNNN sort in order.
	maxRounds = 99_999
	maxCount  = math.MaxInt32
)

// A Job is a job file's content, with defaults filled in.
type Job struct {
	Table
	Name string
	// Output is empty if the file leaves it to the command line.
	Output   string
	IfExists string // "fail", "skip", "replace" or "update".
	// KeepOutputs is how long the outputs of earlier dates are kept. Zero keeps them forever.
	KeepOutputs time.Duration
	// MinInterval is the least time between two runs under --watch or on_input, or nil for the default.
	MinInterval *time.Duration
	// SingleFile makes Output one file instead of a folder.
	SingleFile bool

	Files, Archives []string
	// Requirements is the path of a file in pip's format, or empty.
	Requirements string
	Setup        *Command
	Env          map[string]string
	// PassEnv names the variables that commands get from the executor. OptionalEnv lists those of them that may be unset.
	PassEnv, OptionalEnv []string

	Attempts  int
	Speculate bool
	Sandbox   bool
	Priority  int
	// Pool is the pool whose share of a cluster the job uses, or empty for its owner's.
	Pool string
	// Incremental lets runs reuse each other's work.
	Incremental bool
	// Observe makes the engine trace the files and variables that commands read. Without it no work is reused.
	Observe bool
	// TaskMemory applies to the steps that set none, and MaxRunning to all steps together. Zero is no limit.
	TaskMemory int64
	MaxRunning int
	// IdleTimeout and Timeout are zero for no limit.
	IdleTimeout, Timeout time.Duration
	// WaitForInput is how long a run waits for missing input. RetryWait is the pause before a failed task's second attempt.
	WaitForInput, RetryWait time.Duration
	OKExitCodes             []int
	// SortBuffer and SpillAt are zero if the engine is to choose.
	SortBuffer int64
	SpillAt    float64

	// Params are in the file's order. Paths and variables keep their templates as they were written.
	Params []Param
	// Timezone is empty for UTC.
	Timezone string
	Expect   []Condition
	Notify   *Notify
	Schedule *Schedule

	// Input is set only if the first step names other input, and a later one reads JobInput. Otherwise the job's own
	// input is that of the first step.
	Input *Source
	// Steps read only from earlier steps, and the last writes Output. A file without [[step]] tables has one step.
	Steps []Step
}

func (j *Job) settings() []setting {
	return []setting{
		bind("name", &j.Name, text),
		bind("output", &j.Output, checked(checkPath)),
		bind("if_exists", &j.IfExists, oneOf("fail", "skip", "replace", "update")),
		bind("keep_outputs", &j.KeepOutputs, retention),
		bind("min_interval", &j.MinInterval, optionalDuration),
		bind("single_file", &j.SingleFile, boolean),
		bind("files", &j.Files, listOf(text)),
		bind("archives", &j.Archives, listOf(text)),
		bind("requirements", &j.Requirements, checked(checkPath)),
		bind("setup", &j.Setup, process),
		bind("env", &j.Env, variables),
		{"pass_env", j.readPassEnv},
		bind("attempts", &j.Attempts, between(1, maxCount)),
		bind("retry_wait", &j.RetryWait, duration),
		bind("wait_for_input", &j.WaitForInput, duration),
		bind("speculate", &j.Speculate, boolean),
		bind("task_memory", &j.TaskMemory, taskMemory),
		bind("incremental", &j.Incremental, boolean),
		bind("observe", &j.Observe, boolean),
		bind("sandbox", &j.Sandbox, boolean),
		bind("priority", &j.Priority, between(-maxCount, maxCount)),
		bind("pool", &j.Pool, checked(CheckLabel)),
		bind("max_running", &j.MaxRunning, between(1, maxCount)),
		bind("idle_timeout", &j.IdleTimeout, duration),
		bind("timeout", &j.Timeout, duration),
		bind("ok_exit_codes", &j.OKExitCodes, nonEmpty(listOf(between(0, 255)))),
		bind("sort_buffer", &j.SortBuffer, size),
		bind("spill_at", &j.SpillAt, fraction),
		{"params", j.readParams},
		bind("timezone", &j.Timezone, timezone),
		{"expect", j.readExpect},
		{"notify", j.readNotify},
		{"schedule", j.readSchedule},
	}
}

// Load reads and checks a job file.
func Load(path string) (*Job, error) { return LoadExpanded(path, nil) }

// LoadExpanded is Load for a file that may have parameters in keys other than paths and variables, such as columns.
// It calls expand, if that is not nil, on each such value.
func LoadExpanded(path string, expand Expander) (*Job, error) {
	top, err := readFile(path, "job file")
	if err != nil {
		return nil, err
	}
	job := newJob(defaultName(path), top)
	if expand != nil && strings.Contains(top.file.text, "{{") {
		if err := expandParameters(top, expand); err != nil {
			return nil, err
		}
	}
	for _, pass := range []func() error{top.file.checkBackspaces, job.read, job.checkMisplacedKeys, job.link, job.check} {
		if err := pass(); err != nil {
			return nil, err
		}
	}
	return job, nil
}

// defaultName returns the file's base name without its extension.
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

// readPassEnv reads the names of variables. A name that ends in ? is optional.
func (j *Job) readPassEnv(value any) error {
	written, err := listOf(passedVariable)(value)
	for _, entry := range written {
		name, isOptional := strings.CutSuffix(entry, "?")
		j.PassEnv = append(j.PassEnv, name)
		if isOptional && !slices.Contains(written, name) {
			j.OptionalEnv = append(j.OptionalEnv, name)
		}
	}
	return err
}

func passedVariable(value any) (string, error) {
	entry, err := variableName(value)
	if err != nil {
		return "", err
	}
	name := strings.TrimSuffix(entry, "?")
	if name == "" || strings.Contains(name, "?") {
		return "", expected(`a variable's name, with one ? after it if it is optional`, value)
	}
	_, err = variableName(name)
	return entry, err
}
