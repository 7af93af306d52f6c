package spill

// A code says how a key differs from a base key that does not come after it: in which column first,
// and what it holds there. Codes from the same base order as their keys do, unless they tie. So
// most matches in a merge cost one comparison of two numbers, however long a start the keys share.
//
//	code = (lastColumn+1 - column)<<51 | columnBytes<<3 | how many of those the key has
//
// A key that equals its base has its origin for a code, which is less than any other.
type code uint64

const (
	columnBytes = 6
	columnShift = 8*columnBytes + 3
	// lastColumn holds all the rest of a key. Its codes have no bytes, and always tie.
	lastColumn = 1<<(64-columnShift) - 3

	// exhausted stands for the end of a segment.
	exhausted = ^code(0)
)

// codeAt is the code of a key that first differs from its base at offset at.
func codeAt(key []byte, at int) code {
	column := uint(at) / columnBytes
	if column >= lastColumn {
		return 1 << columnShift
	}
	rest := key[column*columnBytes:]
	return code(lastColumn+1-column)<<columnShift | code(leadingWord(rest)>>(64-8*columnBytes)<<3) | code(min(len(rest), columnBytes))
}

// codeAfter is the code of a group whose key shares exactly its first shared bytes with base.
func codeAfter(base []byte, g *group, shared int) code {
	if shared == len(base) && shared == g.keyLen {
		return code(uint32(g.origin))
	}
	return codeAt(g.key(), shared)
}

// repeatsBase reports whether the key equals its base.
func (c code) repeatsBase() bool { return c>>columnShift == 0 }

// agreed is a number of leading bytes in which two keys of this code are equal.
func (c code) agreed() int {
	if c.repeatsBase() {
		return 0
	}
	return (lastColumn+1-int(c>>columnShift))*columnBytes + int(c&7)
}
