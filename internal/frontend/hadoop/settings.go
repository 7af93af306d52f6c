package hadoop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/storage/hadoopconf"
)

// settings reads typed properties. It records the first error, so that callers need not check each read.
type settings struct {
	*hadoopconf.Config
	err      error
	warnings []string
}

func (s *settings) refuse(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *settings) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(s.warnings, warning) {
		s.warnings = append(s.warnings, warning)
	}
}

// word reads a property and trims the space around its value.
func (s *settings) word(name string) string { return strings.TrimSpace(s.Get(name, "")) }

func (s *settings) integer(name string, fallback int64) int64 {
	text := s.word(name)
	if text == "" {
		return fallback
	}
	base := 10
	if strings.HasPrefix(strings.ToLower(strings.TrimPrefix(text, "-")), "0x") {
		base = 0
	}
	n, err := strconv.ParseInt(text, base, 64)
	if err != nil {
		s.refuse("%s must be a whole number, not %q", name, text)
		return fallback
	}
	return n
}

// size reads a number of bytes, which may end in k, m, g or t.
func (s *settings) size(name string, fallback int64) int64 {
	text := strings.ToLower(s.word(name))
	for i, suffix := range []string{"k", "m", "g", "t"} {
		if n, err := strconv.ParseUint(strings.TrimSuffix(text, suffix), 10, 20); err == nil && strings.HasSuffix(text, suffix) {
			return int64(n) << (10 * (i + 1))
		}
	}
	return s.integer(name, fallback)
}

// fraction reads a number above 0 and at most 1. It returns 0 if the property is unset.
func (s *settings) fraction(name string) float64 {
	text := s.word(name)
	if text == "" {
		return 0
	}
	fraction, err := strconv.ParseFloat(strings.TrimRight(text, "fF"), 64)
	if err == nil && fraction > 0 && fraction <= 1 {
		return fraction
	}
	s.refuse("%s must be above 0 and at most 1, not %q", name, text)
	return 0
}

func (s *settings) boolean(name string, fallback bool) bool {
	switch text := s.word(name); strings.ToLower(text) {
	case "true":
		return true
	case "false":
		return false
	case "":
	default:
		s.warn("%s is %q, which is neither true nor false; as on Hadoop, it counts as %t", name, text, fallback)
	}
	return fallback
}

// list reads a comma-separated property.
func (s *settings) list(name string) []string { return commaList(s.Get(name, "")) }

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

func (s *settings) location(path string) string {
	location, err := s.Location(path)
	if err != nil {
		s.refuse("%w", err)
	}
	return location
}
