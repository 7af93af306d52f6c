// Package plan describes a job as plain data: a graph of stages, each with sources, side inputs and an optional
// shuffle. A job file and a Hadoop command line both compile to a Job, and the engine sees nothing else. A Layout
// divides one stage into tasks once its input has been listed.
//
// A Job is sent and stored as JSON, so its tags must not change. A Layout is stored as gob, so the field names of
// Layout and of every type inside it must not change. A zero value always means the simplest behaviour. A location
// is an absolute path or a URL.
package plan

import "time"

// Version is the version of a Job's stored and transmitted format.
const Version = 1

// Limits. A job that exceeds one fails at once, without retries.
const (
	MaxRecordBytes = 64 << 20
	MaxInputFiles  = 1_000_000
	MaxReducers    = 10_000
	// MaxOutputFolders applies to all tasks together, for a Sink with a FolderSeparator.
	MaxOutputFolders = 10_000
)

// A Job is everything needed to run one job, on any machine.
type Job struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Unnamed is set if Name comes from the name of the job file, which unrelated jobs may share.
	Unnamed bool `json:"unnamed,omitempty"`
	// Folder is the folder of the job file. Messages show paths relative to it.
	Folder string `json:"folder,omitempty"`
	// Stages read only from earlier stages. The last one writes Output.
	Stages []Stage `json:"stages"`
	Output Output  `json:"output"`
	// ToStdout marks a run whose result goes to stdout. Its Output is a different folder in every run.
	ToStdout bool `json:"printed,omitempty"`

	// Bundle is the content hash of the shipped files, or empty if there are none.
	Bundle string `json:"bundle,omitempty"`
	// Unshipped lists the paths in Folder that are not shipped, so that a task that looks for one can be told why
	// it is missing.
	Unshipped []string `json:"unshipped,omitempty"`
	// Requirements are installed in a virtualenv that comes first on PATH.
	Requirements *Requirements `json:"requirements,omitempty"`
	// Setup runs once per job on each executor, before any task.
	Setup       *Command    `json:"setup,omitempty"`
	Environment Environment `json:"environment,omitzero"`
	// Incremental reuses map output and stage results from the executors' caches, and adds to the caches.
	Incremental bool `json:"incremental,omitempty"`
	// Resume reuses the checkpoint of the last run for this output, if that run did not succeed.
	Resume bool `json:"resume,omitempty"`
	// Portable marks a run that may be resumed on other machines. The files that its commands read are then known by
	// their content, since another machine's copy of a file has another inode and other times.
	Portable bool `json:"portable,omitempty"`
	// CheckpointBesideOutput keeps the checkpoint in the output's parent folder, which all executors must see.
	CheckpointBesideOutput bool `json:"checkpoint_beside_output,omitempty"`
	// Continuous marks a run started by --watch or on_input. These are frequent, so the history and the cache keep
	// only what the latest runs need.
	Continuous bool `json:"continuous,omitempty"`
	// MinInterval is the least time between the starts of two Continuous runs, or nil for the default.
	MinInterval *time.Duration `json:"min_interval,omitempty"`
	// ResumeCommand is the command line that resumes this run. Failure messages show it.
	ResumeCommand string `json:"resume_command,omitempty"`
	// Unobserved turns off the tracing of what commands read, and with it all caching and checkpoints.
	Unobserved bool `json:"unobserved,omitempty"`

	// Attempts is how many failures of one task fail the job.
	Attempts int `json:"attempts"`
	// RetryWait is the pause before a failed task's second attempt. It doubles for each later attempt.
	RetryWait time.Duration `json:"retry_wait,omitempty"`
	// WaitForInput is how long after its submission the job waits for missing input.
	WaitForInput time.Duration `json:"wait_for_input,omitempty"`
	// Speculate allows speculative attempts for stragglers.
	Speculate bool `json:"speculate,omitempty"`
	// A higher Priority gets slots first. MaxRunning limits the tasks that run at once; zero is no limit.
	Priority   int `json:"priority,omitempty"`
	MaxRunning int `json:"max_running,omitempty"`
	// TaskMemory is the Needs.Memory of the stages that do not have their own.
	TaskMemory int64 `json:"task_memory,omitempty"`
	// Owner is the user who submitted the job. It is a label, which nothing verifies.
	Owner string `json:"owner,omitempty"`
	// Pool is the pool that the job names, or empty if it names none. See PoolName.
	Pool string `json:"pool,omitempty"`
	// Positions says where the job file sets pool.
	Positions Positions `json:"positions,omitempty"`
	// Sandbox blocks commands from the network, and from writing outside their own folder.
	Sandbox bool `json:"sandbox,omitempty"`
	// IdleTimeout limits how long a command may be silent, and Timeout the whole job. Zero is no limit.
	IdleTimeout time.Duration `json:"idle_timeout,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	// OKExitCodes are the exit statuses that count as success. Empty means only 0.
	OKExitCodes []int `json:"ok_exit_codes,omitempty"`
	// AnyExitOK accepts any exit status or signal from a command that was started.
	AnyExitOK bool `json:"any_exit_ok,omitempty"`
	// ReporterPrefix replaces "reporter:" as the prefix of counter and status lines on stderr.
	ReporterPrefix string `json:"reporter_prefix,omitempty"`

	// Timezone applies to the Schedule and to dates in templates. Empty is UTC.
	Timezone string      `json:"timezone,omitempty"`
	Schedule *Schedule   `json:"schedule,omitempty"`
	Expect   []Condition `json:"expect,omitempty"`
	// Warnings come from compiling the job. Every run reports them.
	Warnings []string `json:"warnings,omitempty"`
	// RunTime is the time from which the job's {{date}} templates were filled in. ParamsHash is a hash of its
	// parameters, if it has any.
	RunTime    time.Time `json:"run_time,omitzero"`
	ParamsHash string    `json:"params_hash,omitempty"`
	// DefaultRunTime is the time from which the job's dates were filled in, if it has dates and the user gave no --at.
	DefaultRunTime time.Time `json:"-"`
	// DatedFiles is set if some shipped paths contain {{date}} templates that are not filled in yet, so the bundle
	// lacks those files.
	DatedFiles bool `json:"-"`
	// Notify may hold a secret, so it is sent separately and is never stored or shown with the plan.
	Notify *Notify `json:"-"`
}

// RequirementsFolder is the folder in a bundle that holds the requirements file and the files that it refers to.
// Commands do not see it.
const RequirementsFolder = ".sluice-requirements"

// Requirements name a shipped file in pip's format.
type Requirements struct {
	// File is relative to Dir.
	File string `json:"file"`
	// Dir is the folder within RequirementsFolder that corresponds to the job's folder. The installer runs there.
	Dir string `json:"dir"`
}

// Environment holds the variables that commands get in addition to the engine's own.
type Environment struct {
	Values map[string]string `json:"values,omitempty"`
	// Pass names variables to copy from the executor. An unset one fails the job, unless Optional names it too.
	Pass     []string `json:"pass,omitempty"`
	Optional []string `json:"optional,omitempty"`
	// Modules holds the search paths for libraries and packages that the submitter's environment modules have set.
	// Every other setting of a variable overrides them.
	Modules map[string]string `json:"modules,omitempty"`
	// Inherit passes on the executor's whole environment, except the cluster's token.
	Inherit bool `json:"inherit,omitempty"`
}

// Output says where a job's result is published.
type Output struct {
	Location string   `json:"location"`
	IfExists IfExists `json:"if_exists,omitempty"`
	// SingleFile publishes the last stage's only part as the file Location, instead of in a folder.
	SingleFile bool `json:"single_file,omitempty"`
	// Template is Location before its {{date}} templates were filled in, or empty if it has none.
	Template string `json:"template,omitempty"`
	// Keep is how long the outputs of earlier dates are kept. Zero keeps them forever.
	Keep time.Duration `json:"keep,omitempty"`
	// KeepFrom, if set, also keeps every output whose run time is that or later. A backfill sets it to its first date.
	KeepFrom time.Time `json:"keep_from,omitzero"`
	// NewFiles says how the output's files and folders are made.
	NewFiles FileSettings `json:"new_files,omitzero"`
}

// IfExists says what to do about an output that is already there.
type IfExists string

// The values of IfExists.
const (
	Fail    IfExists = ""
	Skip    IfExists = "skip"
	Replace IfExists = "replace"
	// Update skips the job if the output has the same Origin as this run would give it, and otherwise replaces it.
	Update IfExists = "update"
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

// A Command is a mapper, combiner, reducer or setup. Exactly one of Builtin, Script and Argv is set.
type Command struct {
	Builtin Builtin `json:"builtin,omitempty"`
	// Script runs in bash with pipefail.
	Script string `json:"script,omitempty"`
	// Argv runs as it is, with no shell.
	Argv []string `json:"argv,omitempty"`
	// Self runs the executor's own binary, with Argv as its arguments.
	Self bool `json:"self,omitempty"`
	// SearchWorkDir looks for Argv[0] in the working folder before PATH.
	SearchWorkDir bool `json:"folder_first,omitempty"`
	// StrictGrep treats the exit status of a grep that matched nothing as a failure.
	StrictGrep bool `json:"strict,omitempty"`
	// ScriptHashes holds the hash of each shipped script that the command names. It gives separate cache entries
	// to jobs that have the same command and input but different scripts.
	ScriptHashes map[string]string `json:"scripts,omitempty"`

	Stdin  Framing `json:"stdin,omitzero"`
	Stdout Framing `json:"stdout,omitzero"`
}
