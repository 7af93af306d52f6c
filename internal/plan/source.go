package plan

// A Source says which files reach a mapper, and how.
type Source struct {
	Inputs  []Input `json:"inputs"`
	Listing Listing `json:"listing,omitzero"`
	// Format applies to external files, and StageFormat to the parts of earlier stages.
	Format      Format    `json:"format,omitzero"`
	StageFormat Format    `json:"stage_format,omitzero"`
	Splitting   Splitting `json:"splitting,omitzero"`
	// Mapper is nil if records pass through unchanged.
	Mapper *Command `json:"mapper,omitempty"`
	// SkipBadLines is how many records that make the mapper fail may be skipped, over all tasks of a round.
	SkipBadLines int `json:"skip_bad_lines,omitempty"`
	// HeaderOnce is for mappers that print the header row which each of them receives. The header is kept out of the
	// shuffle or, in a map-only stage, out of every part but the first that has it.
	HeaderOnce bool `json:"header_once,omitempty"`
	// LoopInvariant marks a source in a loop whose input is the same in every round, so the first round's map output
	// is reused.
	LoopInvariant bool `json:"steady,omitempty"`
	// Feedback marks a source in a loop that, after the first round, reads the previous round's result instead of
	// Inputs.
	Feedback bool `json:"fed,omitempty"`
}

// FormatOf returns the format of one of the source's splits.
func (s *Source) FormatOf(split Split) Format {
	format := s.Format
	if split.FromStage {
		format = s.StageFormat
	}
	format.MaxMalformed = s.SkipBadLines
	return format
}

// An Input is a set of files: a pattern, or an earlier stage's result.
type Input struct {
	// Pattern is a file, folder or glob as the user wrote it. A relative one is resolved against the location
	// Base, in which glob characters have no special meaning.
	Pattern string `json:"pattern,omitempty"`
	Base    string `json:"base,omitempty"`
	Stage   string `json:"stage,omitempty"`
	// List is set if Pattern names files that list the real inputs, one per line. A relative entry is resolved against
	// the location ListBase or, if that is empty, against the list's own folder.
	List     bool   `json:"list,omitempty"`
	ListBase string `json:"list_base,omitempty"`
}

// Listing says how a source's inputs expand to files.
type Listing struct {
	// AllowMissing accepts an input that matches nothing.
	AllowMissing bool `json:"allow_missing,omitempty"`
	// Exclude holds patterns of files to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// AllowEmptyFolders accepts a matched folder that holds no visible file.
	AllowEmptyFolders bool       `json:"allow_empty_folders,omitempty"`
	Subfolders        Subfolders `json:"subfolders,omitempty"`
	// KeepAllMatches expands inputs as Hadoop does. A file that two inputs match is read twice, and names that start
	// with _ are hidden. There are no checks for duplicates, unfinished files or brace alternatives that match
	// nothing.
	KeepAllMatches bool `json:"as_matched,omitempty"`
	// ShallowStars makes ** mean the same as *.
	ShallowStars bool `json:"shallow_stars,omitempty"`
}

// Subfolders says what to do with a folder inside a matched folder.
type Subfolders string

// The values of Subfolders.
const (
	ReadSubfolders   Subfolders = ""
	IgnoreSubfolders Subfolders = "ignore"
	RefuseSubfolders Subfolders = "refuse"
)

// Splitting says how files are divided into splits.
type Splitting struct {
	// Size is a split's size in bytes. Zero lets the engine choose from the input's size and the number of slots.
	Size int64 `json:"size,omitempty"`
	// Lines, if positive, makes a split of every Lines records of each file, and Size is ignored.
	Lines int `json:"lines,omitempty"`
	// Pack lets small files share a task.
	Pack bool `json:"pack,omitempty"`

	// TargetTasks lowers Size to the total input size divided by TargetTasks, but not below MinSize.
	TargetTasks int   `json:"goal,omitempty"`
	MinSize     int64 `json:"min_size,omitempty"`
	// Slop is the fraction by which a file's last split may exceed Size.
	Slop float64 `json:"slack,omitempty"`
	// InclusiveEnd assigns a record that starts exactly on a split boundary to the earlier split, as Hadoop does,
	// and likewise a packed file that crosses one. Boundaries are then never moved, even if a split has no record.
	InclusiveEnd bool `json:"boundary_goes_back,omitempty"`
	// LargestFirst numbers the splits by decreasing size instead of in input order.
	LargestFirst bool `json:"largest_first,omitempty"`
}
