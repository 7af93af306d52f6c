package calendar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A field describes one of the five fields of a crontab line.
type field struct {
	least, most int
	// names spells the field's values, such as months, starting with the value least.
	names []string
}

var cronFields = [5]field{
	{least: 0, most: 59}, {least: 0, most: 23}, {least: 1, most: 31},
	{1, 12, []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}},
	{0, 7, []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}},
}

// normalize rewrites what the system's cron accepts but the parser does not: names longer than three letters, and
// steps larger than their range.
func normalize(fields []string) string {
	lower := strings.Fields(strings.ToLower(strings.Join(fields, " ")))
	if len(lower) == len(cronFields) {
		for i, f := range cronFields {
			items := strings.Split(f.replaceNames(lower[i]), ",")
			for j, item := range items {
				items[j] = f.dropLongStep(item)
			}
			lower[i] = strings.Join(items, ",")
		}
	}
	return strings.Join(lower, " ")
}

var namePattern = regexp.MustCompile(`[a-z]{3,}`)

func (f field) replaceNames(text string) string {
	return namePattern.ReplaceAllStringFunc(text, func(word string) string {
		index := slices.IndexFunc(f.names, func(name string) bool { return strings.HasPrefix(name, word) })
		if index < 0 {
			return word
		}
		return strconv.Itoa(f.least + index)
	})
}

// dropLongStep replaces a range whose step is larger than the range, such as */60, with its first value.
func (f field) dropLongStep(item string) string {
	span, stepText, _ := strings.Cut(item, "/")
	if span == "*" {
		span = strconv.Itoa(f.least)
	}
	firstText, lastText, hasLast := strings.Cut(span, "-")
	if !hasLast {
		lastText = strconv.Itoa(f.most)
	}
	step, stepErr := strconv.Atoi(stepText)
	first, firstErr := strconv.Atoi(firstText)
	last, lastErr := strconv.Atoi(lastText)
	if stepErr != nil || firstErr != nil || lastErr != nil || first > last || last > f.most || step <= last-first {
		return item
	}
	return firstText
}
