// Package template fills in the {{templates}} of paths and variables, in two moves.
//
// Params.Expand puts in the parameters, checks the dates and leaves them open. An open date is its
// text, escaped as a URL's path element, between two NULs. No path or variable can hold a NUL, so
// nothing that a user wrote is taken for a date, a value is never expanded twice, and a plan that was
// left unbound cannot reach any file. Bind then closes a plan's dates at a run's time.
package template

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Kind is the place in which a text is used.
type Kind int

// The kinds of text.
const (
	Variable Kind = iota
	Path
	Pattern // A glob, in which a value stands only for itself.
	Input   // A Pattern that may hold a range.
)

// Params holds the values of templates. It is not safe for concurrent use.
type Params struct {
	values map[string]string
	// undeclared are the names that only the command line gave, and no template has used.
	undeclared map[string]bool
	usesDates  bool
}

// NewParams returns Params with no values.
func NewParams() *Params { return &Params{values: map[string]string{}, undeclared: map[string]bool{}} }

// UsesDates reports whether a text that was expanded depends on the run's time.
func (p *Params) UsesDates() bool { return p.usesDates }

var namePattern = compileLater(`^[\pL_][\pL\pN_-]*$`)

// startsAsDate also matches what was meant as a date and is not one.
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

// Set gives a parameter a value that is taken as it is. Call it after every Declare.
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

// CheckUsed refuses a name that was Set, but neither declared nor used since.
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
	// templatePattern does not match a glob's nested braces, such as {{a,b},c}.
	templatePattern = compileLater(`\{\{\s*("[^"]*"|[\pL\pN_][^{}]*|)\s*\}\}`)
	// brokenPattern matches a template that lacks a brace, in a text without whole ones.
	brokenPattern = compileLater(`\{\{\s*[\pL_][^{},]*(\}|$)|\{\s*date\s*([+:-][^{},]*)?\}+`)
)

// compileLater spares a job without templates the start-up cost of Unicode's classes.
func compileLater(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func withoutTemplates(text string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	return templatePattern().ReplaceAllString(text, "")
}

// KindOf tells a Pattern from a Path by the wildcards that stand outside its templates.
func KindOf(text string) Kind {
	if strings.ContainsAny(withoutTemplates(text), "*?[{") {
		return Pattern
	}
	return Path
}

// maxExpanded keeps a short file from growing without bound. Linux allows a variable no more.
const maxExpanded = 128 << 10

// Expand puts in the parameters, and leaves the dates open. Nil Params allow only dates. Its errors
// read on from the name of the setting.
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
			value = mapClosed(value, escapeGlob)
		}
		if out.WriteString(value); out.Len() > maxExpanded {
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

// hasOffset matches a date with an offset, even one that lacks its unit.
var hasOffset = compileLater(`^date\s*[+-]\s*\d`)

// Find gives the first template in a text that is a date or names a parameter, or "".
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
			return fmt.Errorf("holds the range {{%s}}, which only an input or a side can take", part.text)
		case first.isRange && d.span != first:
			return errors.New("holds two different ranges; the ranges in one path move together, so they must be the same")
		default:
			first = d.span
		}
	}
	return nil
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`).Replace
