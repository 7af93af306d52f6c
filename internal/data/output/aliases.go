package output

// Aliases, until their users have moved.
var (
	StagedFile       = File
	PartNameOf       = NameOf
	RemoveAttempts   = Drop
	NewStageAttempt  = ForStage
	CommitInProgress = InCommit
	OpenPublished    = Open
)
