package parquet

import (
	"errors"

	"sluice/internal/data/format/columns"
	"sluice/internal/plan"
)

var errLevels = errors.New("its nulls and lists do not agree with the schema or the other columns")

// An assembler rebuilds the values of one schema node from its leaf columns, as in the Dremel paper.
//
// A leaf has an entry for each of its values, and one for each null or empty list above it. The definition level counts
// how many of the optional and repeated fields on its path are present. The repetition level says which list the entry
// continues, and is 0 at the start of a row. For an optional list of optional integers:
//
//	rows                        [1, null]        []      null
//	(repetition, definition)    (0,3) (1,2)      (0,1)   (0,0)
//
// The first leaf below a node decides whether the node is null or empty, and where a list ends. Every entry that is
// consumed is checked against those decisions, so that damaged levels fail instead of mixing up rows.
type assembler struct {
	root *node
	// leaves has a cursor for each leaf below root.
	leaves []column
}

func (a *assembler) firstLeaf(n *node) *column { return &a.leaves[n.firstLeaf-a.root.firstLeaf] }

// appendField appends the next value of a root that is a leaf, or nothing if that is null.
func (a *assembler) appendField(dst []byte) []byte {
	c := &a.leaves[0]
	if c.definition == a.root.definition {
		return c.appendValue(dst)
	}
	if c.definition == ended || c.definition > a.root.definition {
		c.fail(errLevels)
	} else {
		c.advance()
	}
	return dst
}

// appendJSON appends the next value of n. Its entries must have the given repetition level, and at least the
// definition level parentLevel.
func (a *assembler) appendJSON(dst []byte, n *node, repetition, parentLevel int32) []byte {
	first := a.firstLeaf(n)
	level := first.definition
	switch {
	case level < parentLevel || first.repetition != repetition || level > first.leaf.definition:
		first.fail(errLevels)
		return dst
	case level < n.definition:
		a.skip(n, repetition, level)
		return append(dst, "null"...)
	case n.kind == leafNode:
		return first.appendValue(dst)
	case n.kind == structNode:
		separator := byte('{')
		for _, child := range n.children {
			dst = a.appendJSON(append(append(dst, separator), child.jsonName...), child, repetition, n.definition)
			separator = ','
		}
		return append(dst, '}')
	}
	brackets := "[]"
	if n.kind == mapNode {
		brackets = "{}"
	}
	if level == n.definition {
		a.skip(n, repetition, level)
		return append(dst, brackets...)
	}
	for separator := brackets[0]; ; separator, repetition = ',', n.repetition {
		dst = append(dst, separator)
		if n.kind == mapNode {
			dst = append(quoteFrom(a.appendJSON(dst, n.children[0], repetition, n.definition+1), len(dst)), ':')
		}
		dst = a.appendJSON(dst, n.children[len(n.children)-1], repetition, n.definition+1)
		if len(dst) > plan.MaxRecordBytes {
			first.fail(errRowTooLong)
		}
		if first.repetition != n.repetition || *first.failure != nil {
			return append(dst, brackets[1])
		}
	}
}

// skip consumes the one entry that each leaf has for a null or empty value of n.
func (a *assembler) skip(n *node, repetition, definition int32) {
	for i := n.firstLeaf; i < n.endLeaf; i++ {
		if c := &a.leaves[i-a.root.firstLeaf]; c.repetition == repetition && c.definition == definition {
			c.advance()
		} else {
			c.fail(errLevels)
		}
	}
}

// quoteFrom turns the JSON value at text[start:] into a string, as the key of an object must be.
func quoteFrom(text []byte, start int) []byte {
	if len(text) > start && text[start] == '"' {
		return text
	}
	end := len(text)
	text = columns.AppendJSONString(text, text[start:end])
	return append(text[:start], text[end:]...)
}
