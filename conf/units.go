package conf

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])(i?b?)|b?)$`)

// ParseSize reads a positive number of bytes, such as "65536", "64MiB", "64MB" or "1.5G". MB is a
// million, while MiB and a bare M are 1024 squared. Case does not matter.
func ParseSize(s string) (int64, error) {
	errSize := errors.New(`expected a size such as "64MiB", "64MB" or a number of bytes`)
	parts := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if parts == nil {
		return 0, errSize
	}
	amount, _ := strconv.ParseFloat(parts[1], 64) // Too many digits give infinity, which is rejected below.
	prefix, base := parts[2], 1024.0
	if parts[3] == "b" {
		base = 1000
	}
	if prefix != "" {
		amount = math.Round(amount * math.Pow(base, float64(1+strings.Index("kmgt", prefix))))
	}
	if amount < 1 || amount >= math.MaxInt64 || prefix == "" && strings.Contains(parts[1], ".") {
		return 0, errSize
	}
	return int64(amount), nil
}

func size(value any) (int64, error) {
	if n, ok := value.(int64); ok && n > 0 {
		return n, nil
	}
	s, _ := value.(string)
	n, err := ParseSize(s)
	if err != nil {
		return 0, expected(`a size above zero, such as "64MiB", "64MB" or a number of bytes`, value)
	}
	return n, nil
}

// duration rejects any bare number except 0, since its unit would be ambiguous.
func duration(value any) (time.Duration, error) {
	if value == int64(0) {
		return 0, nil
	}
	s, _ := value.(string)
	span, ok := parseDuration(strings.ReplaceAll(s, " ", ""))
	if !ok {
		return 0, expected(`a duration such as "90s", "10m", "1h30m" or "2d"`, value)
	}
	return span, nil
}

var daysPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)d`)

// parseDuration is time.ParseDuration with a unit for days, and without negative values.
func parseDuration(s string) (time.Duration, bool) {
	if strings.Contains(s, "-") {
		return 0, false
	}
	span, err := time.ParseDuration(daysPattern.ReplaceAllStringFunc(s, func(days string) string {
		n, _ := strconv.ParseFloat(strings.TrimSuffix(days, "d"), 64)
		return strconv.FormatFloat(24*n, 'f', -1, 64) + "h"
	}))
	return span, err == nil
}
