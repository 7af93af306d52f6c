package plan

// FileSettings say how new files and folders are made. A zero field leaves the choice to the store.
type FileSettings struct {
	// Umask is the permissions that they do not get, in place of the process's or the site's umask.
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
	// Buckets holds the exceptions, by name.
	Buckets map[string]Encryption `json:"buckets,omitempty"`
}

// An Encryption is a method, named as Hadoop does, and the ID of its KMS key. It holds no secret.
type Encryption struct {
	Method string `json:"method,omitempty"`
	KMSKey string `json:"kms_key,omitempty"`
}
