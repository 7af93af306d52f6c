package template

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
)

var (
	directivePattern = regexp.MustCompile(`(?s)%-?.?`)
	knownDirective   = regexp.MustCompile(`^%-?[YymdejFHIpMSTRaAbBzZGVuws%]$`).MatchString
	showsClock       = regexp.MustCompile(`%-?[HIMSTRs]`).MatchString
	hasMinutes       = regexp.MustCompile(`%-?[MSTRs]`).MatchString
)

// formatDate is strftime, in which %-X removes the padding of any number.
func formatDate(format string, t time.Time) string {
	return directivePattern.ReplaceAllStringFunc(format, func(directive string) string {
		letter, unpadded := strings.CutPrefix(directive[1:], "-")
		text := strftime.Format("%"+letter, t)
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
		if !knownDirective(directive) {
			return fmt.Errorf("%s is not a known part of a date; the usual ones are %%Y %%m %%d %%H %%M", directive)
		}
	}
	return nil
}
