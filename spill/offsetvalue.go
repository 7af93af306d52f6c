package spill

// An offsetValueCode describes a key relative to a base key that sorts no later: the first 6-byte column in which they
// differ (the offset), and the key's bytes in that column (the value).
//
//	code = (lastColumn+1 - column)<<51 | the column's bytes<<3 | the number of those bytes
//
// Invariant: if two codes with the same base differ, they compare as their keys do. With the base "https://a.com/x",
// "https://a.com/y" is (column 2, "m/y") and "https://b.org" is (column 1, "//b.or"). A later column makes a smaller
// code, so the first key wins after one integer comparison, however long the shared prefix is.
//
// The code of a key that equals its base is its origin, which is smaller than every other kind of code.
type offsetValueCode uint64

const (
	columnBytes = 6
	columnShift = 8*columnBytes + 3
	// lastColumn is the highest column that a code can name, and stands for all the rest of a very long key. Its codes
	// hold no key bytes, so they always tie.
	lastColumn = 1<<(64-columnShift) - 3

	// exhausted is the code of a reader at the end of its segment.
	exhausted = ^offsetValueCode(0)
)

// codeAt returns the code of a key whose first difference from its base is at the given byte offset.
func codeAt(key []byte, at int) offsetValueCode {
	column := uint(at) / columnBytes
	if column >= lastColumn {
		return 1 << columnShift
	}
	rest := key[column*columnBytes:]
	return offsetValueCode(lastColumn+1-column)<<columnShift | offsetValueCode(leadingWord(rest)>>(64-8*columnBytes)<<3) | offsetValueCode(min(len(rest), columnBytes))
}

// codeAfter returns the code of a key relative to base. The shared parameter is the length of their common prefix.
func codeAfter(base, key []byte, origin int32, shared int) offsetValueCode {
	if shared == len(base) && shared == len(key) {
		return offsetValueCode(uint32(origin))
	}
	return codeAt(key, shared)
}

// equalsBase reports whether the key equals its base.
func (c offsetValueCode) equalsBase() bool { return c>>columnShift == 0 }

// sharedBytes is how many leading bytes are known to be equal in any two keys that have this code.
func (c offsetValueCode) sharedBytes() int {
	if c.equalsBase() {
		return 0
	}
	return (lastColumn+1-int(c>>columnShift))*columnBytes + int(c&7)
}
