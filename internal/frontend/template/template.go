// Package template expands the {{templates}} in paths and variables, in two phases, so that one compiled plan can
// serve many runs.
//
// Params.Expand substitutes the parameters and validates the dates, but leaves them unbound. Bind later fills in a
// plan's dates for one run's time.
//
// An unbound date is stored as its URL-escaped text between two NULs: "logs/{{date-1d}}" becomes
// "logs/\x00date-1d\x00". No path or variable can contain a NUL, so a user's text is never mistaken for a date, no
// value is expanded twice, and a plan that was never bound cannot open any file.
package template

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Kind says what a text is used as.
type Kind int

// The kinds of text.
const (
	Variable Kind = iota
	Path
	Pattern // A glob. Wildcards in substituted values are escaped.
	Input   // A Pattern that may hold a range.
)

// Params holds the values of templates. It is not safe for concurrent use.
type Params struct {
	values map[string]string
	// undeclared holds the names that were given only on the command line, and that no template has used yet.
	undeclared map[string]bool
	usesDates  bool
}

// NewParams returns Params with no values.
func NewParams() *Params { return &Params{values: map[string]string{}, undeclared: map[string]bool{}} }

// UsesDates reports whether a text that was expanded depends on the run's time.
func (p *Params) UsesDates() bool { return p.usesDates }

var namePattern = lazyRegexp(`^[\pL_][\pL\pN_-]*$`)

// startsAsDate matches anything that was meant as a date, valid or not.
var startsAsDate = regexp.MustCompile(`^date\s*($|[+:.]|-\s*\d)`).MatchString

func checkName(name string) error {
	switch {
	case startsAsDate(name):
		return errors.New("is the run's time, which --at sets; choose another name")
	case !namePattern().MatchString(name):
		return errors.New("must be named with letters, digits, _ or -, starting with a letter")
	}
	return nil
}

// Declare gives a parameter the value from a job file, which may hold dates.
func (p *Params) Declare(name, value string) (err error) {
	if err = checkName(name); err == nil {
		p.values[name], err = (*Params)(nil).Expand(value, Variable)
	}
	return err
}

// Set gives a parameter a literal value from the command line. Call it after every Declare.
func (p *Params) Set(name, value string) error {
	if strings.Contains(value, mark) {
		return errors.New("cannot hold a NUL character")
	}
	if _, declared := p.values[name]; !declared {
		p.undeclared[name] = true
	}
	p.values[name] = value
	return checkName(name)
}

// CheckUsed fails if a name was passed to Set but was neither declared nor used.
func (p *Params) CheckUsed() error {
	if names := slices.Sorted(maps.Keys(p.undeclared)); names != nil {
		return fmt.Errorf("the job has no parameter %q; %s", names[0], p.listing())
	}
	return nil
}

func (p *Params) listing() string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(p.values)), func(name string) bool { return p.undeclared[name] })
	if len(names) == 0 {
		return "it has no params"
	}
	return fmt.Sprintf("its params are %.300s", strings.Join(names, ", "))
}

var (
	// templatePattern matches a {{template}}, but not a glob's nested braces, such as {{a,b},c}.
	templatePattern = lazyRegexp(`\{\{\s*("[^"]*"|[\pL\pN_][^{}]*|)\s*\}\}`)
	// brokenPattern matches a template with a missing brace. It is applied after complete templates have been
	// removed.
	brokenPattern = lazyRegexp(`\{\{\s*[\pL_][^{},]*(\}|$)|\{\s*date\s*([+:-][^{},]*)?\}+`)
)

// lazyRegexp compiles a pattern on first use, since Unicode classes are slow to compile.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func withoutTemplates(text string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	return templatePattern().ReplaceAllString(text, "")
}

// KindOf returns Pattern if text has wildcards outside its templates, and Path otherwise.
func KindOf(text string) Kind {
	if strings.ContainsAny(withoutTemplates(text), "*?[{") {
		return Pattern
	}
	return Path
}

// maxExpanded limits the length of an expanded text. It is also Linux's limit on one variable.
const maxExpanded = 128 << 10

// Expand substitutes the parameters and leaves the dates unbound. A nil Params allows only dates. Errors are
// phrased to follow the name of the setting.
func (p *Params) Expand(text string, kind Kind) (string, error) {
	if !strings.Contains(text, "{") {
		return text, nil
	}
	if broken := brokenPattern().FindString(withoutTemplates(text)); broken != "" && kind != Variable {
		return "", fmt.Errorf("holds %s, but a template has two braces on each side, as in {{date}}", broken)
	}
	var out strings.Builder
	done := 0
	for _, match := range templatePattern().FindAllStringSubmatchIndex(text, -1) {
		written, before, after := text[match[0]:match[1]], text[done:match[0]], text[match[1]:]
		value, err := p.valueOf(strings.TrimSpace(text[match[2]:match[3]]))
		out.WriteString(before)
		if err == nil && value == "" && kind != Variable && isWholeElement(out.String(), after) {
			err = errors.New("its value is empty, so the path would lead somewhere else")
		}
		if err != nil {
			return "", fmt.Errorf("holds %s: %w", written, err)
		}
		if kind >= Pattern {
			value = mapPlainText(value, escapeGlob)
		}
		out.WriteString(value)
		if out.Len() > maxExpanded {
			return "", errors.New("is longer than 128 KiB with its templates filled in")
		}
		done = match[1]
	}
	expanded := out.String() + text[done:]
	if p != nil && HasDates(expanded) {
		p.usesDates = true
	}
	return expanded, checkRanges(expanded, kind)
}

// ExpandEach expands a Variable once for each of items, which stands for the parameter called name.
func (p *Params) ExpandEach(text, name string, items []string) ([]string, error) {
	defer func(list string) { p.values[name] = list }(p.values[name])
	expanded := make([]string, len(items))
	for i, item := range items {
		var err error
		p.values[name] = item
		if expanded[i], err = p.Expand(text, Variable); err != nil {
			return nil, err
		}
	}
	return expanded, nil
}

// Names returns what stands between the braces of each template in text.
func Names(text string) (names []string) {
	if !strings.Contains(text, "{{") {
		return nil
	}
	for _, match := range templatePattern().FindAllStringSubmatch(text, -1) {
		names = append(names, strings.TrimSpace(match[1]))
	}
	return names
}

// hasOffset matches a date with an offset, even one that lacks its unit.
var hasOffset = lazyRegexp(`^date\s*[+-]\s*\d`)

// Find returns the first template in text that is a date or names a parameter, or "".
func (p *Params) Find(text string) string {
	if !strings.Contains(text, "{{") {
		return ""
	}
	for _, match := range templatePattern().FindAllStringSubmatch(text, -1) {
		inside := strings.TrimSpace(match[1])
		_, isParam := p.values[inside]
		if _, err := parseDate(inside); err == nil || isParam || hasOffset().MatchString(inside) {
			return match[0]
		}
	}
	return ""
}

func isWholeElement(before, after string) bool {
	return (before == "" || strings.HasSuffix(before, "/")) && (after == "" || after[0] == '/')
}

func (p *Params) valueOf(inside string) (string, error) {
	switch {
	case strings.HasPrefix(inside, `"`):
		return strings.Trim(inside, `"`), nil
	case startsAsDate(inside):
		_, err := parseDate(inside)
		return mark + url.PathEscape(inside) + mark, err
	case p == nil:
		return "", errors.New("a parameter's value may hold dates, but not other parameters")
	}
	value, known := p.values[inside]
	if !known {
		return "", fmt.Errorf(`the job has no such parameter; %s. Add it to params, or write {{"{{"}} for plain braces`, p.listing())
	}
	delete(p.undeclared, inside)
	return value, nil
}

func checkRanges(text string, kind Kind) error {
	var first span
	for _, part := range split(text) {
		switch d := part.date; {
		case d == nil || !d.isRange:
		case kind != Input:
			return fmt.Errorf("holds the range {{%s}}, which only an input or a side input can take", part.text)
		case first.isRange && d.span != first:
			return errors.New("holds two different ranges; the ranges in one path move together, so they must be the same")
		default:
			first = d.span
		}
	}
	return nil
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`).Replace

// Hash identifies the parameters' names and values. It is empty if there are none.
func (p *Params) Hash() string {
	if len(p.values) == 0 {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", p.values)))
}
