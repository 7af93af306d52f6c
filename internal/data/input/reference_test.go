package input_test

import (
	"encoding/binary"
	"strings"

	"sluice/internal/data/input/charset"
	"sluice/internal/plan"
)

// A wanted is a record as the reference finds it, a byte at a time in the whole text.
type wanted struct {
	text         string
	offset, size int
}

// reference gives a file's header and records, and false if a quote is never closed.
func reference(text string, settings plan.Format) (header *wanted, records []wanted, ok bool) {
	at := len(text) - len(strings.TrimPrefix(text, charset.UTF8BOM))
	if settings.Kind == plan.SpansFormat {
		return nil, referenceSpans(text, at, settings), true
	}
	ends := []string{"\r\n", "\n"}
	switch {
	case settings.Delimiter != "":
		ends = []string{settings.Delimiter}
	case settings.CREndsLine, referenceCREnded(text, at, settings):
		ends = append(ends, "\r")
	}
	records, ok = referenceLines(text, at, settings, ends)
	if n := len(records) - 1; len(ends) == 2 && n >= 0 && records[n].size == len(records[n].text) {
		records[n].text = strings.TrimSuffix(records[n].text, "\r")
	}
	for i := 0; i < len(records) && len(ends) == 2 && settings.Pairing == plan.Unpaired; i++ {
		records[i].text = strings.TrimRight(records[i].text, "\r")
	}
	if len(records) > 0 {
		records[0].offset = 0
	}
	records = records[min(settings.TitleLines, len(records)):]
	if settings.Header != plan.NoHeader && len(records) > 0 {
		header, records = &records[0], records[1:]
	}
	return header, records, ok
}

func referenceCREnded(text string, at int, settings plan.Format) bool {
	records, ok := referenceLines(text, at, settings, []string{"\r\n", "\n", "\r"})
	var ends string // Of each record: "x" if it has text, and then its last byte if that ends it.
	for _, r := range records {
		at += r.size
		if r.text != "" {
			ends += "x"
		}
		if r.size > len(r.text) {
			ends += text[at-1 : at]
		}
	}
	if before, after, hasLF := strings.Cut(ends, "\n"); hasLF {
		return ok && strings.Contains(before, "\rx") && !strings.Contains(after, "x")
	}
	return strings.Contains(ends, "\r") && (ok || !strings.Contains(text[at:], "\n"))
}

func referenceLines(text string, at int, settings plan.Format, ends []string) (records []wanted, ok bool) {
	start, quoted := at, false
scan:
	for at < len(text) {
		csv := settings.Kind == plan.CSVFormat && len(records) >= settings.TitleLines
		switch {
		case quoted && strings.HasPrefix(text[at:], `""`):
			at++
		case quoted:
			quoted = text[at] != '"'
		case csv && text[at] == '"':
			quoted = at == start || strings.HasSuffix(text[start:at], settings.CSVDelimiter)
		default:
			for _, end := range ends {
				if strings.HasPrefix(text[at:], end) {
					records = append(records, wanted{text[start:at], start, at + len(end) - start})
					at += len(end)
					start = at
					continue scan
				}
			}
		}
		at++
	}
	if start < len(text) && !quoted {
		records = append(records, wanted{text[start:], start, len(text) - start})
	}
	return records, !quoted
}

func referenceSpans(text string, at int, settings plan.Format) (records []wanted) {
	for {
		before, after, begun := cutAtMark(text[at:], settings.SpanBegin)
		inside, _, ended := cutAtMark(after, settings.SpanEnd)
		if !begun || !ended {
			return records
		}
		span := settings.SpanBegin + inside + settings.SpanEnd
		records = append(records, wanted{span, at + len(before), len(span)})
		at += len(before) + len(span)
	}
}

func cutAtMark(text, mark string) (before, after string, found bool) {
	matched := 0
	for i := range len(text) {
		if text[i] != mark[matched] {
			matched = 0
		} else if matched++; matched == len(mark) {
			return text[:i+1-matched], text[i+1:], true
		}
	}
	return text, "", false
}

func (w wanted) framed(settings plan.Format) string {
	counted := func(s string) string { return string(binary.BigEndian.AppendUint32(nil, uint32(len(s)))) + s }
	switch settings.Pairing {
	case plan.KeyIsOffset:
		return counted(string(binary.BigEndian.AppendUint64(nil, uint64(w.offset)))) + counted(w.text)
	case plan.KeyBeforeSeparator:
		key, value, _ := strings.Cut(w.text, string(settings.PairSeparator))
		return counted(key) + counted(value)
	case plan.KeyIsRecord:
		return counted(w.text) + counted("")
	default:
		return w.text + "\n"
	}
}
