package pipes

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Ignoring a malformed counter could let an expect condition pass or a loop end wrongly. So a counter is accepted in
// any unambiguous form, and otherwise fails the command. A Strict command follows Hadoop, which accepts one form and
// logs the others.

var (
	errCounterForm    = errors.New("it must be GROUP,NAME,N, with no other comma")
	errCounterAmount  = errors.New("its amount must be a whole number; report a fraction with reporter:sum:GROUP,NAME,X")
	errSumAmount      = errors.New("its amount must be a number between -1e290 and 1e290")
	errCounterRange   = errors.New("its amount is past the limit of 2^63 - 1")
	errCounterTooLong = errors.New("its line is longer than the limit of 32 KiB")
)

var (
	counterWord = compileOnUse(`^\s*(?i:counters?)(\s*[:,=]|\s)`)
	decimal     = compileOnUse(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	// shellTrace matches the start of a command as `set -x` shows it, up to its argument.
	shellTrace = compileOnUse(`^\++ \S|\b(echo|printf)( \S+)? $`)
)

func compileOnUse(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// cutCounterWord returns what follows "counter:" in a message, or a misspelling of it unless strict is set.
func cutCounterWord(message []byte, strict bool) (text []byte, ok bool) {
	if text, ok := bytes.CutPrefix(message, []byte("counter:")); ok || strict {
		return text, ok
	}
	word := counterWord().Find(message)
	return message[len(word):], word != nil
}

// isQuoted reports whether a counter in mid-line is only source code shown in a traceback or shell trace. A real one
// ends with a number.
func isQuoted(before, text []byte) bool {
	fields := strings.TrimRight(trim(text), ",")
	_, err := strconv.ParseFloat(fields[strings.LastIndexAny(fields, ", ")+1:], 64)
	return errors.Is(err, strconv.ErrSyntax) || bytes.ContainsAny(text, `"`) || shellTrace().Match(before)
}

// parseCounter reads "GROUP,NAME,N". Commas at the end are dropped.
func parseCounter(text string, strict bool) (group, name string, n int64, err error) {
	group, name, amount, err := splitCounter(text)
	if err != nil {
		return "", "", 0, err
	}
	if strict {
		n, err = strconv.ParseInt(amount, 10, 64)
		return group, name, n, err
	}
	n, err = parseAmount(strings.TrimSpace(amount))
	return strings.TrimSpace(group), strings.TrimSpace(name), n, err
}

func splitCounter(text string) (group, name, amount string, err error) {
	group, rest, _ := strings.Cut(strings.TrimRight(text, ","), ",")
	name, amount, found := strings.Cut(rest, ",")
	if !found || strings.Contains(amount, ",") {
		err = errCounterForm
	}
	return group, name, amount, err
}

// maxSumAmount is far enough below the largest float that no total of such amounts is infinite.
const maxSumAmount = 1e290

// parseSum reads "GROUP,NAME,X".
func parseSum(text string) (group, name string, x float64, err error) {
	group, name, amount, err := splitCounter(text)
	if err != nil {
		return "", "", 0, err
	}
	x, err = strconv.ParseFloat(strings.TrimSpace(amount), 64)
	if err != nil || math.IsNaN(x) || math.Abs(x) > maxSumAmount {
		return "", "", 0, errSumAmount
	}
	return strings.TrimSpace(group), strings.TrimSpace(name), x, nil
}

// parseAmount parses an integer in any notation: 32, +32, 32.0 or 3.2e1.
func parseAmount(text string) (int64, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if !decimal().MatchString(text) {
		return 0, errCounterAmount
	}
	exact, ok := new(big.Rat).SetString(text)
	switch {
	case !ok || !exact.IsInt():
		return 0, errCounterAmount
	case !exact.Num().IsInt64():
		return 0, errCounterRange
	}
	return exact.Num().Int64(), nil
}
