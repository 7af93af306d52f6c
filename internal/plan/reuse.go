package plan

// Uses says what a command of an incremental job depends on, beyond its input and the job's settings.
type Uses struct {
	// Files is a hash of the shipped files that it may reach.
	Files string `json:"files,omitempty"`
	// These say that its code mentions the variables for the task's number, the number of maps, the
	// finished steps' counters and the job's or the step's name.
	Task     bool `json:"task,omitempty"`
	Maps     bool `json:"maps,omitempty"`
	Counters bool `json:"counters,omitempty"`
	JobName  bool `json:"job_name,omitempty"`
}

// Reuse holds the fingerprints of an incremental job's stage. One that is empty is not to be cached.
type Reuse struct {
	Step string `json:"step,omitempty"`
	// Site stands for what the fingerprints assume of an executor: its build, and the values of pass_env.
	Site string      `json:"site"`
	Maps []CachedMap `json:"maps,omitempty"`
}

// A CachedMap is a map's fingerprint, and whether some cache held its output when the stage was listed.
type CachedMap struct {
	Key  string `json:"key,omitempty"`
	Held bool   `json:"held,omitempty"`
	// Holder is the address of that cache's executor, if it has one.
	Holder string `json:"holder,omitempty"`
}
