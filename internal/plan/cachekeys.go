package plan

// BesideOutput and an output's path make the name of a checkpoint that lies beside that output.
const BesideOutput = "beside "

// CheckpointName returns the name under which the job's finished tasks are kept for --resume, or "" if the job
// keeps no checkpoint.
func (j *Job) CheckpointName() string {
	switch {
	case j.Unobserved:
		return ""
	case j.ToStdout:
		return "stdout of " + j.Folder + "/" + j.Name
	case j.CheckpointBesideOutput:
		return BesideOutput + j.Output.Location
	}
	return j.Output.Location
}

// Reuse holds the cache keys of a stage and its tasks. Work whose key is empty is not cached.
type Reuse struct {
	// Build identifies the sluice binary that computed the keys. Cached map output is valid only for that binary.
	Build string    `json:"build"`
	Stage StageKey  `json:"stage,omitzero"`
	Maps  []TaskKey `json:"maps,omitempty"`
	// Reduce is the part that the cache keys of all reduce tasks have in common.
	Reduce string `json:"reduce,omitempty"`
}

// A StageKey is the cache key of a whole stage's result, and says where the result is to be stored.
type StageKey struct {
	Key string `json:"key"`
	// Variables holds the values of the environment variables that the engine gave the stage's commands, by
	// depend.Variable.
	Variables map[uint8]string `json:"variables,omitempty"`
	// Progress is the job's CheckpointName. Cache is set if the job is incremental, so the result also goes to the
	// cache.
	Progress string `json:"progress"`
	Cache    bool   `json:"cache,omitempty"`
}

// A TaskKey is a task's cache key, and where existing output for that key was found when the stage was planned.
type TaskKey struct {
	Key string `json:"key,omitempty"`
	// Held is set if output was found: in a failed run's checkpoint if InProgress is set, or else in an executor's
	// cache.
	Held       bool `json:"held,omitempty"`
	InProgress bool `json:"in_progress,omitempty"`
	// Holder is the address of the executor that has the output, if it listens on one.
	Holder string `json:"holder,omitempty"`
}
