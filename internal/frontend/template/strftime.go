package template

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	directivePattern = regexp.MustCompile(`(?s)%-?.?`)
	showsClock       = regexp.MustCompile(`%-?[HIMSTRs]`).MatchString
	hasMinutes       = regexp.MustCompile(`%-?[MSTRs]`).MatchString
)

// layouts maps strftime directives to the layouts of package time.
var layouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "d": "02", "e": "_2", "j": "002", "F": time.DateOnly,
	"H": "15", "I": "03", "p": "PM", "M": "04", "S": "05", "T": time.TimeOnly, "R": "15:04",
	"a": "Mon", "A": "Monday", "b": "Jan", "B": "January", "z": "-0700", "Z": "MST",
}

// field formats one directive, given without its %. It returns "" for an unknown one.
func field(letter string, t time.Time) string {
	isoYear, isoWeek := t.ISOWeek()
	switch letter {
	case "G":
		return strconv.Itoa(isoYear)
	case "V":
		return fmt.Sprintf("%02d", isoWeek)
	case "u":
		return strconv.Itoa((int(t.Weekday())+6)%7 + 1)
	case "w":
		return strconv.Itoa(int(t.Weekday()))
	case "s":
		return strconv.FormatInt(t.Unix(), 10)
	case "%":
		return "%"
	}
	return t.Format(layouts[letter])
}

func strftime(format string, t time.Time) string {
	return directivePattern.ReplaceAllStringFunc(format, func(directive string) string {
		letter, unpadded := strings.CutPrefix(directive[1:], "-")
		text := field(letter, t)
		if n, err := strconv.Atoi(strings.TrimSpace(text)); unpadded && err == nil {
			return strconv.Itoa(n)
		}
		return text
	})
}

func checkFormat(format string) error {
	directives := directivePattern.FindAllString(format, -1)
	if directives == nil {
		return errors.New("the format shows nothing of the date; write it as for strftime, such as %Y/%m/%d")
	}
	for _, directive := range directives {
		if strftime(directive, time.Time{}) == "" {
			return fmt.Errorf("%s is not a known part of a date; the usual ones are %%Y %%m %%d %%H %%M", directive)
		}
	}
	return nil
}
