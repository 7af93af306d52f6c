package plan

// FileSettings say how new files and folders are made. A zero field leaves the choice to the store.
type FileSettings struct {
	// Umask is the permissions that they do not get, in place of the process's or the site's umask.
	Umask *uint32 `json:"umask,omitempty"`
	// Replication and BlockSize are for HDFS.
	Replication int   `json:"replication,omitempty"`
	BlockSize   int64 `json:"block_size,omitempty"`
}
