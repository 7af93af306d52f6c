package plan

// FileSettings say how new files and folders are made. A zero field leaves the choice to the store.
type FileSettings struct {
	// Umask overrides the umask of the process, or of Hadoop's site files.
	Umask *uint32 `json:"umask,omitempty"`
	// Replication and BlockSize are for HDFS.
	Replication int   `json:"replication,omitempty"`
	BlockSize   int64 `json:"block_size,omitempty"`
	// Encryption is for S3. Without it, each bucket's default applies.
	Encryption *S3Encryption `json:"encryption,omitempty"`
}

// S3Encryption says how the server is to encrypt new objects.
type S3Encryption struct {
	Default Encryption `json:"default,omitzero"`
	// Buckets overrides Default for some buckets, by name.
	Buckets map[string]Encryption `json:"buckets,omitempty"`
}

// An Encryption is a method, spelled as in Hadoop's properties, and the ID of its KMS key. It holds no secret.
type Encryption struct {
	Method string `json:"method,omitempty"`
	KMSKey string `json:"kms_key,omitempty"`
}
