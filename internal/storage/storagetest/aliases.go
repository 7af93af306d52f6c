package storagetest

// Aliases, until their users have moved.
type (
	Fixture = Place
	Factory = Kind
	FakeS3  = StandIn
	Quirks  = Rules
)

// Aliases, until their users have moved.
var NewFakeS3 = NewStandIn
