package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// An Origin records what an output was made from, so that a run under Update can tell whether it would make the
// same output again. It is stored in the manifest, which others may read, so it holds only hashes of values.
type Origin struct {
	// Settings is the job's SettingsHash.
	Settings string `json:"settings"`
	// Inputs has the version of each stage's external files, side inputs included, by stage name.
	Inputs map[string]InputVersion `json:"inputs"`
	// Reads summarizes each distinct set of files that the commands were observed to read. See depend.Summarize.
	Reads []string `json:"reads,omitempty"`
	// Unknown, if set, says why the other fields may not cover everything. Such an output is never up to date.
	Unknown string `json:"unknown,omitempty"`
}

// An InputVersion identifies a set of files by three hashes. Two sets are the same if they have equal Pins or equal
// Content. An empty hash means unknown, and never counts as equal.
type InputVersion struct {
	// Names covers the files' locations and sizes. Pins and Content cover those too.
	Names string `json:"names"`
	// Pins covers the files' metadata, such as times or ETags, so computing it reads no data.
	Pins string `json:"pins,omitempty"`
	// Content covers the files' bytes. It is known only if the run hashed every file that can be hashed.
	Content string `json:"content,omitempty"`
}

// A Series identifies the outputs that one job writes for different dates, and says which date this output is for. It
// is stored in the manifest, for keep_outputs.
type Series struct {
	Name string `json:"name"`
	// Template is the job's output path with its {{date}} templates unexpanded, relative to the job's folder if it is
	// inside.
	Template string `json:"template"`
	// Folder is a hash of the job's folder. It is set for an unnamed job whose output is outside that folder, to tell
	// it apart from a job.toml elsewhere that writes to the same place.
	Folder string `json:"folder,omitempty"`
	// Params is a hash of the job's parameters, or empty if it has none.
	Params  string    `json:"params,omitempty"`
	RunTime time.Time `json:"run_time"`
}

// WithoutRunSettings returns a copy of the job without the settings that only say when and how it runs, and that
// cannot change its result. A new field counts as able to change the result until it is cleared here.
func (j Job) WithoutRunSettings() Job {
	j.Bundle, j.Unshipped = "", nil // Of the shipped files, only those that commands are observed to read matter.
	j.Incremental, j.Resume, j.ResumeCommand, j.Continuous, j.MinInterval = false, false, "", false, nil
	j.Attempts, j.Speculate, j.Priority, j.MaxRunning, j.TaskMemory, j.IdleTimeout, j.Timeout = 0, false, 0, 0, 0, 0, 0
	j.WaitForInput, j.RetryWait = 0, 0
	j.Portable, j.CheckpointBesideOutput = false, false
	j.Owner, j.Pool, j.Positions = "", "", nil
	j.Stages = slices.Clone(j.Stages)
	for i, stage := range j.Stages { // Commands can see how many processors and GPUs they have.
		maps, reduces := stage.Resources.Map, stage.Resources.Reduce
		j.Stages[i].Resources = Resources{Map: Needs{CPUs: maps.CPUs, GPUs: maps.GPUs}, Reduce: Needs{CPUs: reduces.CPUs, GPUs: reduces.GPUs}}
	}
	j.Schedule, j.Warnings, j.RunTime = nil, nil, time.Time{}
	j.Output.IfExists, j.Output.Keep, j.Output.KeepFrom, j.Unnamed = Fail, 0, time.Time{}, false
	return j
}

// SettingsHash is equal for two plans that give the same output from the same input and code.
func (j *Job) SettingsHash() string {
	text, _ := json.Marshal(j.WithoutRunSettings()) // Marshaling a plan cannot fail.
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

// MakeContinuous turns the job into one run under --watch or on_input: it is incremental, and updates its output.
func (j *Job) MakeContinuous() {
	j.Continuous, j.Incremental, j.Output.IfExists = true, !j.Unobserved, Update
}

// MinIntervalOrDefault returns the least time between the starts of two Continuous runs.
func (j *Job) MinIntervalOrDefault() time.Duration {
	if j.MinInterval == nil {
		return time.Second
	}
	return *j.MinInterval
}

// IsLive reports whether every source that reads external files always leaves out an unterminated last line.
func (j *Job) IsLive() bool {
	for _, stage := range j.Stages {
		for _, source := range stage.Sources {
			if !source.Format.Live && slices.ContainsFunc(source.Inputs, func(input Input) bool { return input.Stage == "" }) {
				return false
			}
		}
	}
	return true
}

// WatchName returns a name that all the Continuous runs of one job share, or "" if the job is not Continuous.
func (j *Job) WatchName() string {
	if !j.Continuous {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(j.Name+"/"+cmp.Or(j.Output.Template, j.Output.Location))))
}
