// Package plan describes a job as pure data: a graph of stages, each with sources, sides and an
// optional shuffle. A job file and a Hadoop command line both compile to it, and the engine sees
// nothing else. A plan travels and is stored as JSON, and a zero value always means the plainest
// behaviour.
//
// A location is an absolute path or a URL.
package plan

import "time"

// Version is the format of a stored or transmitted Job.
const Version = 1

// Limits past which a job stops at once, without retries.
const (
	MaxRecordBytes = 64 << 20
	MaxInputFiles  = 1_000_000
	MaxReducers    = 10_000
	// MaxOutputFolders is for all the tasks of a Sink with FolderBy.
	MaxOutputFolders = 10_000
)

// A Job is everything needed to run one job, on any machine.
type Job struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Folder is the job's own folder. Messages show paths relative to it.
	Folder string `json:"folder,omitempty"`
	// Stages read only from earlier stages. The last one writes Output.
	Stages []Stage `json:"stages"`
	Output Output  `json:"output"`
	// ToStdout marks a run whose result goes to stdout. Its Output is a different folder in every run.
	ToStdout bool `json:"printed,omitempty"`

	// Bundle is the content hash of the shipped files, or empty if there are none.
	Bundle string `json:"bundle,omitempty"`
	// Unshipped are the paths in Folder that are not shipped.
	Unshipped []string `json:"unshipped,omitempty"`
	// Requirements are installed in a virtualenv that leads PATH.
	Requirements *Requirements `json:"requirements,omitempty"`
	// Setup runs once a job on each executor, before any task.
	Setup       *Command    `json:"setup,omitempty"`
	Environment Environment `json:"environment,omitzero"`
	// Incremental takes maps' output and stages' results from the executors' caches, and adds to them.
	Incremental bool `json:"incremental,omitempty"`
	// Resume takes the tasks that the last run for this output finished, if it did not succeed.
	Resume bool `json:"resume,omitempty"`
	// ResumeCommand is what a user types to carry on from this run, if a command line started it.
	ResumeCommand string `json:"resume_command,omitempty"`
	// Unobserved runs commands without seeing what they read, so that nothing is kept or reused.
	Unobserved bool `json:"unobserved,omitempty"`

	// Attempts is how many failures of one task fail the job.
	Attempts int `json:"attempts"`
	// Speculate allows back-up attempts for stragglers.
	Speculate bool `json:"speculate,omitempty"`
	// A higher Priority gets slots first. MaxRunning caps the tasks at once, and zero does not.
	Priority   int `json:"priority,omitempty"`
	MaxRunning int `json:"max_running,omitempty"`
	// TaskMemory is the most bytes that a command and its children may hold. Zero is no bound.
	TaskMemory int64 `json:"task_memory,omitempty"`
	// Sandbox denies commands the network, and writing outside their own folder.
	Sandbox bool `json:"sandbox,omitempty"`
	// IdleTimeout bounds a silent command and Timeout the whole job. Zero is no bound.
	IdleTimeout time.Duration `json:"idle_timeout,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	// OKExitCodes are the statuses that count as success; none means 0 alone.
	OKExitCodes []int `json:"ok_exit_codes,omitempty"`
	// AnyExitOK accepts every status and signal of a command that did start.
	AnyExitOK bool `json:"any_exit_ok,omitempty"`
	// ReporterPrefix replaces "reporter:" as the mark of a message on stderr.
	ReporterPrefix string `json:"reporter_prefix,omitempty"`

	// Timezone is that of the Schedule, and of the dates that package template binds. Empty is UTC.
	Timezone string      `json:"timezone,omitempty"`
	Schedule *Schedule   `json:"schedule,omitempty"`
	Expect   []Condition `json:"expect,omitempty"`
	// Warnings are about the job as it was written. Every run starts with them.
	Warnings []string `json:"warnings,omitempty"`
	// DefaultRunTime is the time that the dates were bound to, if the job has dates and nobody named a time.
	DefaultRunTime time.Time `json:"-"`
	// DatedFiles marks an unbound plan that lacks shipped files, since they depend on the run's time.
	DatedFiles bool `json:"-"`
	// Notify may hold a secret, so it travels beside the plan and is never stored or shown with it.
	Notify *Notify `json:"-"`
}

// RequirementsFolder is where a bundle holds a requirements file and those that it refers to. No
// command sees it.
const RequirementsFolder = ".sluice-requirements"

// Requirements name a shipped file in pip's format.
type Requirements struct {
	// File is relative to Dir.
	File string `json:"file"`
	// Dir stands for the job's folder within RequirementsFolder. The installer runs there.
	Dir string `json:"dir"`
}

// Environment is what commands get beyond the engine's own variables.
type Environment struct {
	Values map[string]string `json:"values,omitempty"`
	// Pass names variables to copy from the executor. An unset one fails the job.
	Pass []string `json:"pass,omitempty"`
	// Inherit starts from the executor's whole environment, less the cluster's token.
	Inherit bool `json:"inherit,omitempty"`
}

// Output says where a job's result is published.
type Output struct {
	Location string   `json:"location"`
	IfExists IfExists `json:"if_exists,omitempty"`
	// NewFiles says how the output's files and folders are made.
	NewFiles FileSettings `json:"new_files,omitzero"`
}

// IfExists says what to do about an output that is already there.
type IfExists string

// The answers to an existing output.
const (
	Fail    IfExists = ""
	Skip    IfExists = "skip"
	Replace IfExists = "replace"
)

// A Builtin is a reducer or combiner that runs inside the engine.
type Builtin string

// The built-ins.
const (
	Sum      Builtin = "sum"
	Min      Builtin = "min"
	Max      Builtin = "max"
	Count    Builtin = "count"
	First    Builtin = "first"
	Distinct Builtin = "distinct"
)

// A Command is a process that the engine feeds and drains, with a Script or an Argv, or else a Builtin.
type Command struct {
	Builtin Builtin `json:"builtin,omitempty"`
	// Script runs in bash with pipefail.
	Script string `json:"script,omitempty"`
	// Argv runs as it is, with no shell.
	Argv []string `json:"argv,omitempty"`
	// Self makes Argv the arguments of the executor's own binary.
	Self bool `json:"self,omitempty"`
	// SearchWorkDir looks for Argv[0] in the working folder before PATH.
	SearchWorkDir bool `json:"folder_first,omitempty"`
	// StrictGrep counts a grep that matched nothing as a failure, like any other status.
	StrictGrep bool `json:"strict,omitempty"`
	// ScriptHashes holds a hash of each shipped script that the command names. It keeps apart the cached work
	// of jobs that have the same command and input, and different scripts.
	ScriptHashes map[string]string `json:"scripts,omitempty"`

	Stdin  Framing `json:"stdin,omitzero"`
	Stdout Framing `json:"stdout,omitzero"`
}
