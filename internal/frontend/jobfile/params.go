package jobfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/frontend/template"
	"sluice/internal/storage"
)

// A parameter is one that the job file declares, with its value in this run.
type parameter struct {
	conf.Param
	// items are those of a List.
	items []string
	// path is the value of a Path as it was written, and folder is what it is relative to. folder is empty for the job
	// file's folder.
	path, folder string
	// leftOut is set if both the default and the value are empty.
	leftOut bool
}

// readParams declares the job's parameters and applies --set, unless that has been done.
func (c *compiler) readParams(params []conf.Param) error {
	if c.params == nil {
		c.paramsError = c.declareAndSet(params)
	}
	return c.paramsError
}

func (c *compiler) declareAndSet(params []conf.Param) error {
	c.params = template.NewParams()
	for _, param := range params {
		declared := parameter{Param: param, path: param.Value, leftOut: param.Value == ""}
		err := c.params.Declare(param.Name, param.Value)
		if err == nil && param.List {
			declared.items, err = conf.SplitList(param.Value)
		}
		if err != nil {
			return param.Errorf(param.Name, "params.%s %w", param.Name, err)
		}
		c.declared = append(c.declared, declared)
	}
	for _, assignment := range c.overrides.Set {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return fmt.Errorf("--set takes NAME=VALUE, not %q", assignment)
		}
		if err := c.setParam(name, value); err != nil {
			return fmt.Errorf("--set: %q %w", name, err)
		}
	}
	return nil
}

func (c *compiler) setParam(name, value string) (err error) {
	if i := slices.IndexFunc(c.declared, func(p parameter) bool { return p.Name == name }); i >= 0 {
		value, err = c.declared[i].set(value)
	}
	if err != nil {
		return err
	}
	return c.params.Set(name, value)
}

// set takes a value from the command line, and returns the text that templates get for it.
func (p *parameter) set(value string) (text string, err error) {
	p.path, p.leftOut = value, value == "" && p.Value == ""
	switch {
	case p.List:
		p.items, err = conf.SplitList(value)
		return conf.JoinList(p.items), err
	case !p.Path || value == "" || value == conf.JobInput:
		return value, nil
	}
	if p.folder, err = folderOf(""); err != nil {
		return "", err
	}
	base, rest, err := locate(p.folder, value)
	if storage.IsURL(rest) {
		return rest, err
	}
	return storage.Absolute(base, rest), err
}

// expandSetting is a conf.Expander.
func (c *compiler) expandSetting(params []conf.Param, text string) ([]string, error) {
	if err := c.readParams(params); err != nil {
		return nil, err
	}
	whole, err := c.params.Expand(text, template.Variable)
	if err != nil {
		return nil, err
	}
	if template.HasDates(whole) {
		return nil, errors.New("may hold parameters, but not dates")
	}
	var list *parameter
	for _, p := range c.paramsIn(text) {
		switch {
		case p.leftOut && (whole == "" || whole[0] == ':'): // Only the type remains of "{{id}}:string".
			return nil, nil
		case p.List && list != nil:
			return nil, fmt.Errorf("holds the lists %s and %s in one entry; give each its own", list.Name, p.Name)
		case p.List:
			list = &p
		}
	}
	if list == nil {
		return []string{whole}, nil
	}
	return c.params.ExpandEach(text, list.Name, list.items)
}

// paramsIn returns the declared parameters that text holds.
func (c *compiler) paramsIn(text string) []parameter {
	names := template.Names(text)
	return slices.DeleteFunc(slices.Clone(c.declared), func(p parameter) bool { return !slices.Contains(names, p.Name) })
}

// resolvePathParam replaces a path that is just a path parameter with that parameter's value as it was written, so
// that its wildcards count. It also returns the folder that the path is relative to.
func (c *compiler) resolvePathParam(folder, path string) (string, string, error) {
	for _, p := range c.paramsIn(path) {
		switch {
		case p.List:
			return "", "", fmt.Errorf("holds the list %s, but a path takes one value; name a folder or a glob", p.Name)
		case !p.Path || !p.IsAllOf(path) || p.path == "":
		case p.folder != "":
			return p.folder, p.path, nil
		default:
			return folder, p.path, nil
		}
	}
	return folder, path, nil
}
