package conf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// This file fills in {{parameters}} before a job file is decoded, since one key's value decides which others are valid.

// An Expander fills in the templates of a text, given the job file's params. It returns one text for each item if the
// text holds a list parameter, and none if it holds an optional parameter that is empty. Its errors are phrased to
// follow a key's name.
type Expander func(params []Param, text string) ([]string, error)

// unexpandedKeys keep their templates. The caller expands paths and variables later, since they may hold dates too.
// Commands use braces themselves. A job's name and notify are needed even if its parameters are wrong.
var unexpandedKeys = []string{
	"input_list", "input_base", "exclude", "output", "files", "archives", "requirements", "env",
	"mapper", "setup", "params", "name", "notify",
}

type expansion struct {
	params []Param
	expand Expander
	// settings store their values in a job that is thrown away. They tell which type a key takes.
	settings []setting
}

func expandParameters(top Table, expand Expander) error {
	params, err := paramsOf(top)
	if err != nil {
		return err
	}
	settings := slices.Concat(new(Job).settings(), new(Step).settings(), new(Source).settings(), new(Repeat).settings(), new(Schedule).settings())
	return expansion{params, expand, settings}.table(top)
}

func (e expansion) table(table Table) (err error) {
	for _, key := range table.keys() {
		written, _ := table.values[key].(string)
		switch {
		case slices.Contains(unexpandedKeys, key):
		case (key == "reducer" || key == "combiner") && !strings.HasPrefix(written, builtinPrefix):
		case key == "input":
			e.path(table, key)
		case key == "side":
			e.sides(table.Inner(key))
		case key == "expect":
			err = e.conditions(table.Inner(key))
		case key == "repeat" || key == "schedule":
			err = e.table(table.Inner(key))
		case key == "step" || key == "source":
			inner, _ := table.tables(key, "") // Decoding reports a value that is not a list of tables.
			for _, table := range inner {
				err = cmp.Or(err, e.table(table))
			}
		default:
			err = e.value(table, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// conditions expands the table expect, in which TOML has split the counters' names at their dots.
func (e expansion) conditions(table Table) (err error) {
	e.settings = nil // A counter may have a setting's name.
	for _, key := range table.keys() {
		err = cmp.Or(err, e.value(table, key), e.conditions(table.Inner(key)))
	}
	return err
}

// value expands a text or a list of texts. It removes a key all of whose texts expand to nothing.
func (e expansion) value(table Table, key string) error {
	items, isList := table.values[key].([]any)
	if !isList {
		items = []any{table.values[key]}
	}
	expanded := []any{}
	for _, item := range items {
		written, _ := item.(string)
		if !strings.Contains(written, "{{") {
			expanded = append(expanded, item)
			continue
		}
		texts, err := e.expand(e.params, written)
		if err != nil {
			return table.refuseValue(key, err)
		}
		for _, text := range texts {
			expanded = append(expanded, e.retyped(key, text))
		}
	}
	switch {
	case len(expanded) == 0 && len(items) > 0:
		delete(table.values, key)
	case isList || len(expanded) > 1:
		table.values[key] = expanded
	default:
		table.values[key] = expanded[0]
	}
	return nil
}

// retyped converts a parameter's text to a number or a boolean, if it spells one and the key does not take the text.
func (e expansion) retyped(key, text string) any {
	var typed any
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		typed = whole
	} else if decimal, err := strconv.ParseFloat(text, 64); err == nil {
		typed = decimal
	} else if text == "true" || text == "false" {
		typed = text == "true"
	}
	i := slices.IndexFunc(e.settings, func(s setting) bool { return s.key == key })
	if typed == nil || i < 0 || e.settings[i].store(text) == nil {
		return text
	}
	return typed
}

func (e expansion) sides(table Table) {
	for _, name := range table.keys() {
		holder, key := table, name
		if table.Inner(name).Has("path") {
			holder, key = table.Inner(name), "path"
		}
		if isEmpty := e.path(holder, key); isEmpty {
			delete(table.values, name)
		}
	}
}

// path looks at an input that is just a path parameter. It fills in the value JobInput, which decides how the input is
// read, and reports whether the parameter is optional and empty. Any other value is left to the caller.
func (e expansion) path(table Table, key string) (isEmpty bool) {
	written, _ := table.values[key].(string)
	if !slices.ContainsFunc(e.params, func(p Param) bool { return p.Path && p.IsAllOf(written) }) {
		return false
	}
	texts, err := e.expand(e.params, written)
	if err == nil && slices.Equal(texts, []string{JobInput}) {
		table.values[key] = JobInput
	}
	return err == nil && len(texts) == 0
}

// IsAllOf reports whether text is the parameter's template and nothing else.
func (p *Param) IsAllOf(text string) bool {
	return strings.ReplaceAll(text, " ", "") == "{{"+p.Name+"}}"
}
