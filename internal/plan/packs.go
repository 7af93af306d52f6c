package plan

// A Pack records how some consecutive files of an incremental job's source were made into tasks,
// so that a later run can do the same.
type Pack struct {
	// First is a hash of the first file's name and version, and All of those of all the Files.
	First uint64 `json:"first"`
	All   uint64 `json:"all"`
	Files int    `json:"files"`
	// Cut is the size at which a lone file was cut, and Reducers how many its maps wrote for.
	Cut      int64 `json:"cut"`
	Reducers int   `json:"reducers,omitempty"`
}
