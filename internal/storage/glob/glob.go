// Package glob expands patterns.
package glob

import "sluice/internal/storage"

// Options vary what a pattern matches.
type Options = storage.GlobOptions

// Forwarders, until the code has moved.
var (
	Find          = storage.Glob
	Alternatives  = storage.Alternatives
	ExpandBraces  = storage.ExpandBraces
	Match         = storage.Match
	Valid         = storage.ValidPattern
	LiteralPrefix = storage.LiteralStart
)
