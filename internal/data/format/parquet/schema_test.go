package parquet

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These tests build by hand the files that current writers no longer produce.

type schema = []format.SchemaElement

func integer(name string, repetition format.FieldRepetitionType) schema {
	return schema{{Name: name, RepetitionType: thrift.New(repetition), Type: thrift.New(format.Int32)}}
}

func group(name string, repetition format.FieldRepetitionType, children ...schema) schema {
	return append(schema{{Name: name, RepetitionType: thrift.New(repetition), NumChildren: thrift.New(int32(len(children)))}}, slices.Concat(children...)...)
}

func annotated(annotation deprecated.ConvertedType, s schema) schema {
	s[0].ConvertedType.Set(annotation)
	return s
}

// buildFile makes a file with one field. Each leaf's entries are pairs of digits: the repetition and definition levels.
// Values count up from 1 in each leaf.
func buildFile(t *testing.T, field schema, levelEncoding format.Encoding, leafEntries ...string) []byte {
	metadata := format.FileMetaData{Schema: group("root", format.Required, field), RowGroups: make([]format.RowGroup, 1)}
	_, leaves, _ := parseSchema(metadata.Schema)
	file, rowGroup := []byte(magic), &metadata.RowGroups[0]
	for i, entries := range leafEntries {
		var repetitions, definitions, values, body []byte
		for entry := range strings.FieldsSeq(entries) {
			repetitions, definitions = append(repetitions, entry[0]-'0'), append(definitions, entry[1]-'0')
			if int32(entry[1]-'0') == leaves[i].definition {
				values = binary.LittleEndian.AppendUint32(values, uint32(len(values)/4+1))
			}
			if i == 0 && entry[0] == '0' {
				rowGroup.NumRows++
			}
		}
		for j, levels := range [][]byte{repetitions, definitions} {
			switch width := bits.Len32(uint32([]int32{leaves[i].repetition, leaves[i].definition}[j])); {
			case width == 0:
			case levelEncoding == format.RLE:
				encoded, _ := (&rle.Encoding{BitWidth: width}).EncodeLevels(nil, levels)
				body = append(binary.LittleEndian.AppendUint32(body, uint32(len(encoded))), encoded...)
			default:
				encoded, _ := (&bitpacked.Encoding{BitWidth: width}).EncodeLevels(nil, levels)
				body = append(body, encoded...)
			}
		}
		body = append(body, values...)
		header, err := thrift.Marshal(compact, &format.PageHeader{
			UncompressedPageSize: int32(len(body)), CompressedPageSize: int32(len(body)),
			DataPageHeader: thrift.New(format.DataPageHeader{NumValues: int32(len(definitions)), DefinitionLevelEncoding: levelEncoding, RepetitionLevelEncoding: levelEncoding}),
		})
		must(t, err)
		rowGroup.Columns = append(rowGroup.Columns, format.ColumnChunk{MetaData: format.ColumnMetaData{
			NumValues: int64(len(definitions)), DataPageOffset: int64(len(file)), TotalCompressedSize: int64(len(header) + len(body)),
		}})
		file = slices.Concat(file, header, body)
	}
	if rowGroup.Columns == nil {
		metadata.RowGroups = []format.RowGroup{}
	}
	footer, err := thrift.Marshal(compact, &metadata)
	must(t, err)
	return withFooter(file, footer)
}

const required, optional, repeated = format.Required, format.Optional, format.Repeated

func TestLegacyListsAndMaps(t *testing.T) {
	list := func(entries schema) schema { return annotated(deprecated.List, group("a", optional, entries)) }
	const entries = "02 12 01 00"
	for name, c := range map[string]struct {
		field   schema
		entries []string
		want    string
	}{
		"bare repeated":      {integer("a", repeated), []string{"01 11 00"}, "[1,2] []"},
		"bare group":         {group("a", repeated, integer("x", optional)), []string{"02 11 00"}, `[{"x":1},{"x":null}] []`},
		"two levels":         {list(integer("element", repeated)), []string{entries}, "[1,2] [] null"},
		"two fields":         {list(group("element", repeated, integer("x", required), integer("y", required))), []string{entries, entries}, `[{"x":1,"y":1},{"x":2,"y":2}] [] null`},
		"Avro's array":       {list(group("array", repeated, integer("x", required))), []string{entries}, `[{"x":1},{"x":2}] [] null`},
		"Thrift's tuple":     {list(group("a_tuple", repeated, integer("x", required))), []string{entries}, `[{"x":1},{"x":2}] [] null`},
		"Hive's bag":         {list(group("bag", repeated, integer("array_element", optional))), []string{"03 12 01"}, "[1,null] []"},
		"list of lists":      {list(annotated(deprecated.List, group("array", repeated, integer("array", repeated)))), []string{"03 23 12 13 00"}, "[[1,2],[],[3]] null"},
		"old map":            {annotated(deprecated.MapKeyValue, group("a", optional, group("map", repeated, integer("k", required), integer("v", optional)))), []string{entries, "03 12 01 00"}, `{"1":1,"2":null} {} null`},
		"map without values": {annotated(deprecated.Map, group("a", optional, group("key_value", repeated, integer("key", required)))), []string{entries}, "[1,2] [] null"},
		"old timestamp":      {annotated(deprecated.TimestampMillis, integer("a", required)), []string{"00"}, `"1970-01-01T00:00:00.001Z"`},
	} {
		var want []string
		for value := range strings.FieldsSeq(c.want) {
			want = append(want, `{"a":`+value+`}`)
		}
		for _, encoding := range []format.Encoding{format.RLE, format.BitPacked} {
			if got, err := readLines(t, requestFor(t, buildFile(t, c.field, encoding, c.entries...))); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s, %v: got %v, %v; want %v", name, encoding, got, err, want)
			}
		}
	}
}

func TestColumnsThatDisagreeAreRefused(t *testing.T) {
	pairs := group("a", repeated, integer("x", required), integer("y", required))
	for _, second := range []string{"01 01 11", "01 11 00", "00 11 01", "01 11 01 11"} {
		if got, err := readLines(t, requestFor(t, buildFile(t, pairs, format.RLE, "01 11 01", second))); err == nil {
			t.Errorf("the levels %s gave %v", second, got)
		}
	}
}

func TestLimitsAreRefusedFromTheFooter(t *testing.T) {
	deep, wide := integer("x", optional), make([]schema, maxLeaves+1)
	for range maxDepth {
		deep = group("g", optional, deep)
	}
	for i := range wide {
		wide[i] = integer(fmt.Sprint("c", i), optional)
	}
	variant := group("a", optional, integer("metadata", required))
	variant[0].LogicalType.Value = &format.VariantType{}
	for want, field := range map[string]schema{
		"deeper than the limit of 100":   deep,
		"than the limit of 10000":        group("a", optional, wide...),
		`column "a" of the type VARIANT`: variant,
		"STRING stored as INT32":         annotated(deprecated.UTF8, integer("a", optional)),
	} {
		if _, err := readLines(t, requestFor(t, buildFile(t, field, format.RLE))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
	request := requestFor(t, buildFile(t, group("a", optional, wide...), format.RLE))
	request.Columns = []string{"a.c7"}
	if _, err := readLines(t, request); err != nil {
		t.Errorf("one column of a file that is too wide: %v", err)
	}
}
