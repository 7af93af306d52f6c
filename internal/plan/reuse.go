package plan

// CheckpointName is the name under which the job's finished tasks are kept until it succeeds. It is
// empty for a job that keeps none.
func (j *Job) CheckpointName() string {
	switch {
	case j.Unobserved:
		return ""
	case j.ToStdout:
		return "stdout of " + j.Folder + "/" + j.Name
	}
	return j.Output.Location
}

// Reuse holds the keys under which a stage's work is kept. Work whose key is empty is not.
type Reuse struct {
	// Build identifies the program that made the keys. The form of map output is private to one.
	Build string    `json:"build"`
	Stage StageKey  `json:"stage,omitzero"`
	Maps  []TaskKey `json:"maps,omitempty"`
	// Reduce is what the keys of the reduces share.
	Reduce string `json:"reduce,omitempty"`
}

// A StageKey says how the whole result of a stage is to be kept.
type StageKey struct {
	Key string `json:"key"`
	// Variables holds the values that the stage's commands got, by the depend.Variable.
	Variables map[uint8]string `json:"variables,omitempty"`
	// Progress is the job's ProgressName, and Cache says that the job is incremental.
	Progress string `json:"progress"`
	Cache    bool   `json:"cache,omitempty"`
}

// A TaskKey is a task's key, and where its output was when the stage was listed.
type TaskKey struct {
	Key string `json:"key,omitempty"`
	// Held is set if it was anywhere: in a failed run's progress, or else in a cache.
	Held       bool `json:"held,omitempty"`
	InProgress bool `json:"in_progress,omitempty"`
	// Holder is the address of that executor, if it has one.
	Holder string `json:"holder,omitempty"`
}
