package input

const (
	FeedBytes    = feedBytes
	InspectBytes = inspectBytes
)

var FeedWithBuffer = feed
