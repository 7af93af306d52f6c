package protocol

// CacheUsage describes how full the cache of an executor or of local runs is.
type CacheUsage struct {
	// Executor is empty for the cache of local runs.
	Executor string `json:"executor,omitempty"`
	Folder   string `json:"folder"`
	Entries  int    `json:"entries"`
	Bytes    int64  `json:"bytes"`
	Limit    int64  `json:"limit"`
	// Checkpoints hold the finished tasks of runs that have not succeeded. They do not count towards Limit.
	CheckpointEntries int   `json:"progress_entries"`
	CheckpointBytes   int64 `json:"progress_bytes"`
	// Virtualenvs are those built for jobs' requirements.
	Virtualenvs     int   `json:"virtualenvs"`
	VirtualenvBytes int64 `json:"virtualenv_bytes"`
}
