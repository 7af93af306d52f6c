package input

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"sluice/internal/plan"
)

// A grouping follows a file whose records may take several lines, so that no split cuts one. It is
// shown the lines in order, and changes nothing in them.
type grouping interface {
	// add reports whether a line starts a record.
	add(line []byte) bool
	// isMidRecord reports whether the last record so far is known to lack lines.
	isMidRecord() bool
}

// newGrouping gives the grouping of a file by its name, or nil if each line is a record or the job
// says itself what ends one.
func newGrouping(name string, format plan.Format) grouping {
	if format.Kind == plan.CSVFormat && format.ByContent() {
		return &quotedRows{delimiters: cmp.Or(format.CSVDelimiter, ","), joinsEmptyRows: format.CheckTables}
	}
	if !format.ByContent() || format.Kind != plan.TextFormat || format.Delimiter != "" {
		return nil
	}
	suffix := typeSuffix(name)
	if suffix == ".txt" { // Browsers and mail programs add it to names that they do not know.
		inner := strings.ToLower(name)
		inner = inner[:strings.LastIndex(inner, suffix)]
		suffix = path.Ext(inner)
		if strings.HasPrefix(path.Base(inner), "s_") && strings.HasSuffix(inner, "_sequence") { // Illumina's name for FASTQ.
			suffix = ".fastq"
		}
	}
	switch suffix {
	case ".csv", ".psv":
		return &quotedRows{delimiters: usualDelimiters}
	case ".tsv", ".tab":
		return &quotedRows{delimiters: "\t"}
	case ".fastq", ".fq":
		return &fastqReads{}
	case ".fasta", ".fa", ".fna", ".faa", ".ffn", ".frn", ".fas", ".fsa", ".mfa":
		return startingWith(">")
	case ".json", ".geojson":
		return &markedRecords{starts: startsJSONValue}
	case ".xml", ".kml", ".gpx", ".osm", ".rss", ".svg":
		return startingWith("<?xml ")
	case ".html", ".htm":
		return startingWith("<!DOCTYPE ")
	case ".yaml", ".yml":
		return startingWith("---")
	case ".vcard":
		return startingWith("BEGIN:VCARD")
	case ".warc", ".wet", ".wat":
		return between("", "WARC/1.")
	case ".mbox":
		return between("", "From ")
	case ".pgn":
		return between("", "[Event ")
	case ".conll", ".conllu", ".srt":
		return between("", "")
	case ".sdf":
		return between("$$$$", "")
	case ".gb", ".gbk", ".gbff", ".embl":
		return between("//", "")
	default:
		return nil
	}
}

// typeSuffix gives the suffix that says what a file's text is: ".csv" for "Sales.CSV.gz.1".
func typeSuffix(name string) string {
	for {
		suffix := path.Ext(name)
		isRotation := len(suffix) > 1 && strings.Trim(suffix[1:], "0123456789-") == ""
		lower := strings.ToLower(suffix)
		if !isRotation && !slices.Contains(compressionSuffixes, lower) {
			return lower
		}
		name = strings.TrimSuffix(name, suffix)
	}
}

var compressionSuffixes = []string{".gz", ".gzip", ".bgz", ".bz2", ".zst", ".zstd", ".xz", ".lzma", ".lz4", ".deflate", ".zz", ".snappy", ".sz"}

// markedRecords is a grouping in which a line and the one before it show where a record starts, so
// it can begin anywhere in a file.
type markedRecords struct {
	starts   func(previousEnd, line []byte) bool
	previous []byte
}

func (m *markedRecords) add(line []byte) bool {
	const endBytes = 8 // More than any mark that ends a record.
	starts := m.starts(m.previous, line)
	line = bytes.TrimRight(line, " \t")
	m.previous = append(m.previous[:0], line[max(0, len(line)-endBytes):]...)
	return starts
}

func (*markedRecords) isMidRecord() bool { return false }

func startingWith(mark string) grouping {
	return &markedRecords{starts: func(_, line []byte) bool { return bytes.HasPrefix(line, []byte(mark)) }}
}

func between(lastLine, firstMark string) grouping {
	return &markedRecords{starts: func(previous, line []byte) bool {
		return string(previous) == lastLine && bytes.HasPrefix(line, []byte(firstMark))
	}}
}

// startsJSONValue relies on the comma that, within any value, would lie between two others.
func startsJSONValue(previousEnd, line []byte) bool {
	return len(previousEnd) > 0 && len(line) > 0 &&
		strings.IndexByte("}]", previousEnd[len(previousEnd)-1]) >= 0 && strings.IndexByte("{[", line[0]) >= 0
}

// fastqReads counts bases, since a line of qualities may start with "@" or "+" and both may be wrapped.
type fastqReads struct {
	inBases, inQualities bool
	// owed is the number of bases that have no quality yet.
	owed int
}

func (f *fastqReads) add(line []byte) bool {
	switch {
	case f.inQualities:
		f.owed -= len(line)
		f.inQualities = f.owed > 0
	case f.inBases && bytes.HasPrefix(line, []byte("+")):
		f.inBases, f.inQualities = false, true
	case f.inBases:
		f.owed += len(line)
	case bytes.HasPrefix(line, []byte("@")):
		f.inBases, f.owed = true, 0
		return true
	}
	return false
}

func (f *fastqReads) isMidRecord() bool { return f.inBases || f.inQualities }

// quotedRows is the grouping of CSV. A quote within quotes is doubled or, as MySQL and Spark write it,
// follows a backslash. Until a line is malformed in just one of these readings, a row ends only
// where both agree.
type quotedRows struct {
	delimiters       string
	doubled, escaped quoteReading
	// joinsEmptyRows keeps rows without a value with the row above, so that one task sees all that end a file.
	joinsEmptyRows bool
}

type quoteReading struct{ inQuotes, ruledOut bool }

func (q *quotedRows) isMidRecord() bool { return q.doubled.inQuotes || q.escaped.inQuotes }

func (q *quotedRows) add(line []byte) bool {
	starts := !q.isMidRecord() && (!q.joinsEmptyRows || len(bytes.TrimLeft(line, q.delimiters+" \t\r")) > 0)
	switch {
	case q.escaped.ruledOut:
		q.follow(&q.doubled, line, false)
	case q.doubled.ruledOut:
		q.follow(&q.escaped, line, true)
	case q.doubled == q.escaped && bytes.IndexByte(line, '\\') < 0:
		q.follow(&q.doubled, line, false)
		q.escaped = q.doubled
	default:
		fitsDoubled, fitsEscaped := q.follow(&q.doubled, line, false), q.follow(&q.escaped, line, true)
		if fitsDoubled && !fitsEscaped {
			q.escaped = quoteReading{ruledOut: true}
		} else if fitsEscaped && !fitsDoubled {
			q.doubled = quoteReading{ruledOut: true}
		}
	}
	return starts
}

// follow takes a reading through a line, and reports whether all its quotes were where quotes belong.
func (q *quotedRows) follow(reading *quoteReading, line []byte, backslashEscapes bool) (fits bool) {
	isDelimiter := func(at int) bool {
		return at < 0 || at >= len(line) || strings.IndexByte(q.delimiters, line[at]) >= 0
	}
	fits = true
	for at := 0; ; {
		if reading.inQuotes {
			at = afterQuoted(line, at, backslashEscapes)
			if at == openQuote {
				return fits
			}
			reading.inQuotes, fits = false, fits && isDelimiter(at)
		}
		skip := bytes.IndexByte(line[at:], '"')
		if skip < 0 {
			return fits
		}
		at += skip + 1
		// Some writers put a space after the delimiter.
		reading.inQuotes = isDelimiter(at-2) || line[at-2] == ' ' && isDelimiter(at-3)
		fits = fits && reading.inQuotes
	}
}
