package plan

// CheckpointName returns the name under which the job's finished tasks are kept for --resume, or "" if the job
// keeps no checkpoint.
func (j *Job) CheckpointName() string {
	switch {
	case j.Unobserved:
		return ""
	case j.ToStdout:
		return "stdout of " + j.Folder + "/" + j.Name
	}
	return j.Output.Location
}

// Reuse holds the cache keys of a stage and its tasks. Work whose key is empty is not cached.
type Reuse struct {
	// Build identifies the binary that computed the keys. Map output is valid only for that build.
	Build string    `json:"build"`
	Stage StageKey  `json:"stage,omitzero"`
	Maps  []TaskKey `json:"maps,omitempty"`
	// Reduce is the part that the cache keys of all reduce tasks have in common.
	Reduce string `json:"reduce,omitempty"`
}

// A StageKey says how to cache the result of a whole stage.
type StageKey struct {
	Key string `json:"key"`
	// Variables holds the values of the engine's variables that the stage's commands got, by depend.Variable.
	Variables map[uint8]string `json:"variables,omitempty"`
	// Progress is the job's CheckpointName. Cache is set if the job is incremental.
	Progress string `json:"progress"`
	Cache    bool   `json:"cache,omitempty"`
}

// A TaskKey is a task's cache key, and where its output was found when the stage was listed.
type TaskKey struct {
	Key string `json:"key,omitempty"`
	// Held is set if the output was found: in a failed run's checkpoint if InProgress is set, or else in a cache.
	Held       bool `json:"held,omitempty"`
	InProgress bool `json:"in_progress,omitempty"`
	// Holder is the address of the executor that has the output, if it listens on one.
	Holder string `json:"holder,omitempty"`
}
