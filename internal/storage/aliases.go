package storage

// Aliases, until their users have moved.
type (
	ObjectStore  = Flat
	BlockLocator = Spread
)

// IsUnmodified is the new name of IsUntouched.
var IsUnmodified = IsUntouched
