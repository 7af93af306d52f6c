package parquet

import (
	"errors"
	"fmt"

	"sluice/internal/data/format/columns"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// maxDepth limits the nesting of a schema's groups. A list or a map takes two levels.
const maxDepth = 100

type nodeKind int

const (
	leafNode nodeKind = iota
	structNode
	listNode
	mapNode
)

// A node is a value in the schema: a leaf column, a struct, a list or a map.
type node struct {
	kind nodeKind
	// path is the dotted name, for messages.
	name, path string
	element    *format.SchemaElement
	// children are a struct's fields, a list's element, or a map's key and value.
	children []*node
	// definition is the lowest definition level at which the value is not null (see assemble.go). A list or map is
	// non-empty at any higher level, and repetition is the level of an entry that continues it. For a leaf, both are
	// its maximum levels.
	definition, repetition int32
	// The node's leaves are columns firstLeaf up to endLeaf of the file.
	firstLeaf, endLeaf int
	// jsonName is the name as the key of a JSON object, with its colon. It is set once the node is selected.
	jsonName []byte
	// index finds a struct's fields by name. It is set on first use.
	index *columns.Index
}

// parseSchema builds the tree that the footer lists in depth-first order.
func parseSchema(elements []format.SchemaElement) (root *node, leaves []*node, err error) {
	if len(elements) == 0 {
		return nil, nil, errors.New("its schema is empty")
	}
	p := schemaParser{elements: elements[1:]}
	root = &node{kind: structNode, element: &elements[0]}
	if err := p.parseChildren(root, 0); err != nil {
		return nil, nil, err
	}
	if len(p.elements) > 0 {
		return nil, nil, errors.New("its schema has columns outside its root")
	}
	for i, child := range root.children {
		root.children[i] = asField(child)
	}
	return root, p.leaves, nil
}

// A schemaParser builds the physical tree, in which every group is a struct.
type schemaParser struct {
	elements []format.SchemaElement
	leaves   []*node
}

func (p *schemaParser) parseChildren(parent *node, depth int) error {
	if depth == maxDepth {
		return beyondLimit("has columns nested deeper than the limit of %d", maxDepth)
	}
	parent.firstLeaf = len(p.leaves)
	for range parent.element.NumChildren.V {
		if len(p.elements) == 0 {
			return errors.New("its schema is incomplete")
		}
		element := &p.elements[0]
		p.elements = p.elements[1:]
		n := &node{name: element.Name, path: element.Name, element: element, definition: parent.definition, repetition: parent.repetition}
		if depth > 0 {
			n.path = fmt.Sprintf("%.200s.%s", parent.path, n.name)
		}
		switch element.RepetitionType.V {
		case format.Required:
		case format.Optional:
			n.definition++
		case format.Repeated:
			n.definition++
			n.repetition++
		default:
			return fmt.Errorf("column %q is neither required, optional nor repeated", n.path)
		}
		if element.NumChildren.V == 0 && element.Type.Valid {
			n.firstLeaf, n.endLeaf = len(p.leaves), len(p.leaves)+1
			p.leaves = append(p.leaves, n)
		} else {
			n.kind = structNode
			if err := p.parseChildren(n, depth+1); err != nil {
				return err
			}
		}
		parent.children = append(parent.children, n)
	}
	parent.endLeaf = len(p.leaves)
	return nil
}

func isRepeated(n *node) bool { return n.element.RepetitionType.V == format.Repeated }

// asField converts a node of the physical tree (see schemaParser) to the field of a struct. A repeated field with no
// list annotation becomes a list that is never null.
func asField(n *node) *node {
	if !isRepeated(n) {
		return asValue(n)
	}
	list := *n
	list.kind, list.definition, list.children = listNode, n.definition-1, []*node{asValue(n)}
	return &list
}

// asValue converts a node of the physical tree to a single value, and recognises the groups that encode lists and
// maps.
func asValue(n *node) *node {
	if len(n.children) == 1 && isRepeated(n.children[0]) {
		entries := n.children[0]
		switch logicalType(n.element).(type) {
		case *format.ListType:
			n.kind, n.repetition = listNode, entries.repetition
			n.children[0] = listElement(n, entries)
			return n
		case *format.MapType:
			if len(entries.children) == 1 || len(entries.children) == 2 {
				n.kind, n.repetition, n.children = mapNode, entries.repetition, entries.children
			}
			if n.kind == mapNode && len(entries.children) == 1 { // A map without values is a list of its keys.
				n.kind = listNode
			}
		}
	}
	for i, child := range n.children {
		n.children[i] = asField(child)
	}
	return n
}

// listElement finds a list's element. The standard form wraps it in the repeated group, but older writers made the
// repeated field itself the element. These tests are the format's rules for telling the two apart.
func listElement(list, entries *node) *node {
	if len(entries.children) != 1 || isRepeated(entries.children[0]) || entries.name == "array" || entries.name == list.name+"_tuple" {
		return asValue(entries)
	}
	return asValue(entries.children[0])
}

// intervalType is the one legacy annotation that has no logical type.
type intervalType struct{}

// logicalType returns an element's annotation, translating the legacy form. It returns nil if there is none.
func logicalType(e *format.SchemaElement) any {
	if e.LogicalType.Value != nil {
		return e.LogicalType.Value
	}
	if !e.ConvertedType.Valid {
		return nil
	}
	millis, micros := format.TimeUnit{Value: &format.MilliSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	switch e.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum:
		return &format.StringType{}
	case deprecated.Json:
		return &format.JsonType{}
	case deprecated.Map, deprecated.MapKeyValue:
		return &format.MapType{}
	case deprecated.List:
		return &format.ListType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: e.Scale.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{Unit: millis}
	case deprecated.TimestampMicros:
		return &format.TimestampType{Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{}
	case deprecated.Interval:
		return intervalType{}
	default:
		return nil
	}
}
