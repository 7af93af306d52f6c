package parquet

import (
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/data/format/columns"
)

// maxLeaves limits the leaf columns that are read from one file.
const maxLeaves = 10_000

// A field is one part of each output line: a fixed prefix, and then a value if it has an assembler.
type field struct {
	prefix []byte
	*assembler
	style fieldStyle
	// picker and scratch are used when the value is first assembled as JSON, and then converted.
	picker  *columns.JSONPicker
	scratch []byte
}

type fieldStyle int

const (
	noValue     fieldStyle = iota
	plainLeaf              // A leaf's text, escaped.
	jsonValue              // JSON, within a row that is a JSON object.
	escapedJSON            // A struct, list or map as JSON, escaped.
	pickedJSON             // A part of a map, a list or a JSON column, as it would be picked from JSON lines.
)

// pickedName is the key under which a value is given to a picker, which takes only objects.
const pickedName = "v"

func (f *field) append(dst []byte) []byte {
	dst = append(dst, f.prefix...)
	switch f.style {
	case plainLeaf:
		return f.appendField(dst)
	case jsonValue:
		return f.appendJSON(dst, f.root, 0, 0)
	case escapedJSON:
		isNull := f.leaves[0].definition < f.root.definition
		f.scratch = f.appendJSON(f.scratch[:0], f.root, 0, 0)
		if !isNull {
			dst = columns.AppendEscaped(dst, f.scratch)
		}
	case pickedJSON:
		f.scratch = append(f.appendJSON(append(f.scratch[:0], `{"`+pickedName+`":`...), f.root, 0, 0), '}')
		picked, err := f.picker.Append(dst, f.scratch)
		if err != nil {
			f.leaves[0].fail(beyondLimit("has a value in column %q that %v", f.root.path, err))
			return dst
		}
		return picked
	case noValue:
	}
	return dst
}

// CheckColumns returns the error that Read would if the file's footer is damaged or lacks one of the columns.
func CheckColumns(name string, file *io.SectionReader, columns []string) (err error) {
	r := &reader{Request: Request{Name: name, Columns: columns}, source: source{file: file}}
	if r.metadata, err = readMetadata(&r.source, file.Size()); err == nil {
		_, err = r.selectColumns()
	}
	return r.classify(err)
}

// selectRow returns the fields of a whole row as a JSON object.
func (r *reader) selectRow() (fields []field, err error) {
	prefix := []byte{'{'}
	names := map[string]bool{}
	for _, n := range r.root.children {
		a, err := r.newAssembler(n, true)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field{prefix: append(prefix, n.jsonName...), assembler: a, style: jsonValue})
		prefix, names[n.name] = []byte{','}, true
	}
	var suffix []byte
	for _, p := range partitionsOf(r.Name) {
		if !names[p.name] {
			suffix = append(append(columns.AppendJSONString(append(suffix, prefix...), []byte(p.name)), ':'), p.json()...)
			prefix = []byte{','}
		}
	}
	if prefix[0] == '{' {
		suffix = prefix
	}
	return append(fields, field{prefix: append(suffix, '}')}), nil
}

// selectColumns returns the fields of the named columns, with tabs between.
func (r *reader) selectColumns() ([]field, error) {
	fields := make([]field, len(r.Columns))
	for i, name := range r.Columns {
		if i > 0 {
			fields[i].prefix = []byte{'\t'}
		}
		if err := r.selectColumn(&fields[i], name); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (r *reader) selectColumn(f *field, name string) error {
	n, inner, err := findNode(r.root, name)
	if err != nil {
		return &Error{Problem: err.Error(), Remedy: "spell the name in columns exactly as the file does"}
	}
	if n == nil {
		return r.selectPartition(f, name)
	}
	switch {
	case inner != "" || isJSONLeaf(n):
		f.style, f.picker = pickedJSON, columns.NewJSONPicker([]string{pickedName + inner})
	case n.kind == leafNode:
		f.style = plainLeaf
	default:
		f.style = escapedJSON
	}
	f.assembler, err = r.newAssembler(n, f.style != plainLeaf)
	return err
}

func isJSONLeaf(n *node) bool {
	_, ok := logicalType(n.element).(*format.JsonType)
	return ok && n.kind == leafNode
}

// findNode follows a dotted name through structs, and returns nil if there is no such field. The name may continue
// into a map, a list or a JSON column, whose keys are not in the schema. In that case inner is the rest of the name,
// starting with its dot.
func findNode(parent *node, name string) (n *node, inner string, err error) {
	if parent.index == nil {
		names := make([]string, len(parent.children))
		for i, child := range parent.children {
			names[i] = child.name
		}
		parent.index = new(columns.NewIndex(names))
	}
	// A name may itself hold dots, so the longest match wins.
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '.') {
		i, err := parent.index.Find(name[:end])
		if err != nil {
			return nil, "", err
		}
		if i < 0 {
			continue
		}
		switch child := parent.children[i]; {
		case end == len(name):
			return child, "", nil
		case child.kind == structNode:
			if n, inner, err := findNode(child, name[end+1:]); n != nil || err != nil {
				return n, inner, err
			}
		case child.kind != leafNode || isJSONLeaf(child):
			return child, name[end:], nil
		}
	}
	return nil, "", nil
}

// selectPartition takes a column that the file lacks from the names of its folders.
func (r *reader) selectPartition(f *field, name string) error {
	partitions := partitionsOf(r.Name)
	var names []string
	for _, p := range partitions {
		names = append(names, p.name)
	}
	if i, err := columns.Find(name, names); err == nil && i >= 0 {
		f.prefix = columns.AppendEscaped(f.prefix, []byte(partitions[i].value))
		return nil
	}
	return &Error{
		Problem: fmt.Sprintf("has no column %q; its columns are %s", name, columns.List(append(selectableNames(nil, "", r.root), names...))),
		Remedy:  "correct the name in columns, or leave the file out with exclude",
	}
}

func selectableNames(names []string, prefix string, parent *node) []string {
	for _, child := range parent.children {
		if child.kind == structNode {
			names = selectableNames(names, prefix+child.name+".", child)
		} else {
			names = append(names, prefix+child.name)
		}
	}
	return names
}

// newAssembler prepares to read a node, and refuses it if it holds a type that cannot be read.
func (r *reader) newAssembler(n *node, asJSON bool) (*assembler, error) {
	if err := prepareNode(n); err != nil {
		return nil, err
	}
	r.selectedLeaves += n.endLeaf - n.firstLeaf
	if r.selectedLeaves > maxLeaves {
		return nil, &Error{Problem: fmt.Sprintf("has more columns than the limit of %d", maxLeaves), Remedy: "name those that the job needs in columns"}
	}
	a := &assembler{root: n, leaves: make([]column, n.endLeaf-n.firstLeaf)}
	for i, leaf := range r.leaves[n.firstLeaf:n.endLeaf] {
		valueType, err := typeOf(leaf, asJSON)
		if err != nil {
			return nil, err
		}
		a.leaves[i] = column{leaf: leaf, values: valueDecoder{valueType: valueType}, pages: pageReader{source: &r.source, pool: &r.pool}, failure: &r.failure}
	}
	return a, nil
}

func prepareNode(n *node) error {
	if _, ok := logicalType(n.element).(*format.VariantType); ok {
		return unsupported("has column %q of the type VARIANT, which Sluice cannot read", n.path)
	}
	if n.firstLeaf == n.endLeaf {
		return unsupported("has column %q, which is a group with no fields", n.path)
	}
	n.jsonName = append(columns.AppendJSONString(nil, []byte(n.name)), ':')
	for _, child := range n.children {
		if err := prepareNode(child); err != nil {
			return err
		}
	}
	return nil
}

// A partition is a column that Spark, Hive and pyarrow store in a folder's name, such as year=2024, and not in the files.
type partition struct {
	name, value string
	isNull      bool
}

// partitionsOf returns the partitions of the folders directly above a file, outermost first.
func partitionsOf(file string) (partitions []partition) {
	for folder := path.Dir(file); ; folder = path.Dir(folder) {
		name, value, ok := strings.Cut(path.Base(folder), "=")
		if !ok || name == "" {
			slices.Reverse(partitions)
			return partitions
		}
		p := partition{name: unescape(name), isNull: value == "__HIVE_DEFAULT_PARTITION__"}
		if !p.isNull {
			p.value = unescape(value)
		}
		partitions = append(partitions, p)
	}
}

// unescape decodes %XX. A name that was not written by such a tool may have a bare %, and stays as it is.
func unescape(name string) string {
	if decoded, err := url.PathUnescape(name); err == nil {
		return decoded
	}
	return name
}

// json returns the value as a JSON number if it would be written the same way, which 007 would not, and otherwise as a
// string.
func (p partition) json() []byte {
	if p.isNull {
		return []byte("null")
	}
	if n, err := strconv.ParseInt(p.value, 10, 64); err == nil && strconv.FormatInt(n, 10) == p.value {
		return []byte(p.value)
	}
	return columns.AppendJSONString(nil, []byte(p.value))
}
