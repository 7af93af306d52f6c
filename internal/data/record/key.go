package record

import "sluice/internal/plan"

// KeyOf returns a function that gives the key of a line without its LF.
func KeyOf(key plan.Key) func(line []byte) []byte {
	keys := newKeyFinder(key.Separator, key.Fields)
	return func(line []byte) []byte { return line[:keys.keyLen(line)] }
}
