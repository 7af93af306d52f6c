package plan

// A Source says which files reach a mapper, and how.
type Source struct {
	Inputs  []Input `json:"inputs"`
	Listing Listing `json:"listing,omitzero"`
	// Format is that of files from outside the job, and StageFormat that of a stage's parts.
	Format      Format    `json:"format,omitzero"`
	StageFormat Format    `json:"stage_format,omitzero"`
	Splitting   Splitting `json:"splitting,omitzero"`
	// Mapper is nil where records pass through.
	Mapper *Command `json:"mapper,omitempty"`
	// SkipBadLines is how many records that fail the mapper are set aside, in all tasks of a round.
	SkipBadLines int `json:"skip_bad_lines,omitempty"`
	// HeaderOnce keeps a repeated header that the mapper prints out of a shuffle, and out of all parts
	// but the first with that header.
	HeaderOnce bool `json:"header_once,omitempty"`
	// LoopInvariant marks a source in a loop that no round changes: its first round's map output serves them all.
	LoopInvariant bool `json:"steady,omitempty"`
	// Feedback marks a source in a loop that, after the first round, reads the last round's result instead.
	Feedback bool `json:"fed,omitempty"`
}

// FormatOf is the format of one of the source's splits.
func (s *Source) FormatOf(split Split) Format {
	if split.FromStage {
		return s.StageFormat
	}
	return s.Format
}

// An Input is a set of files: a pattern, or an earlier stage's result.
type Input struct {
	// Pattern is a file, folder or glob as the user wrote it. A relative one starts at the
	// location Base, whose characters are never special.
	Pattern string `json:"pattern,omitempty"`
	Base    string `json:"base,omitempty"`
	Stage   string `json:"stage,omitempty"`
}

// Listing says how inputs become files.
type Listing struct {
	// AllowMissing accepts an input that matches nothing.
	AllowMissing bool `json:"allow_missing,omitempty"`
	// Exclude holds patterns of files to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// AllowEmptyFolders accepts a matched folder that holds no visible file.
	AllowEmptyFolders bool       `json:"allow_empty_folders,omitempty"`
	Subfolders        Subfolders `json:"subfolders,omitempty"`
	// KeepAllMatches takes all that each input matches, with Hadoop's patterns: a file that two inputs name is read
	// twice, a name that starts with _ is hidden, and twins, unfinished files and missing alternatives pass.
	KeepAllMatches bool `json:"as_matched,omitempty"`
	// ShallowStars makes ** mean the same as *.
	ShallowStars bool `json:"shallow_stars,omitempty"`
}

// Subfolders says what to do with a folder inside a matched folder.
type Subfolders string

// The treatments of a subfolder.
const (
	ReadSubfolders   Subfolders = ""
	IgnoreSubfolders Subfolders = "ignore"
	RefuseSubfolders Subfolders = "refuse"
)

// Splitting says how files are shared out among maps.
type Splitting struct {
	// Size is a split's bytes. Zero leaves it to the input's size and the slots.
	Size int64 `json:"size,omitempty"`
	// Lines makes a task of every so many records of each file, in place of Size.
	Lines int `json:"lines,omitempty"`
	// Pack lets small files share a task.
	Pack bool `json:"pack,omitempty"`

	// TargetTasks lowers Size to the input's total over this many tasks, but not below MinSize.
	TargetTasks int   `json:"goal,omitempty"`
	MinSize     int64 `json:"min_size,omitempty"`
	// Slop lets a file's last split be this share larger than Size.
	Slop float64 `json:"slack,omitempty"`
	// InclusiveEnd gives a record that starts exactly on a boundary to the earlier split,
	// and likewise a packed file that crosses one. Boundaries then stay put, even around no record.
	InclusiveEnd bool `json:"boundary_goes_back,omitempty"`
	// LargestFirst numbers the splits by falling size instead of input order.
	LargestFirst bool `json:"largest_first,omitempty"`
}
