package conf

import (
	"errors"
	"fmt"
	"strings"
)

const builtinPrefix = "builtin:"

// process reads a command that must be a process of its own.
func process(value any) (*Command, error) {
	c, err := command(value)
	if err == nil && c.namesBuiltin() {
		return nil, errors.New("must be a command; a builtin: can only be the reducer or the combiner")
	}
	return c, err
}

// reduction reads a reducer or a combiner.
func reduction(value any) (*Command, error) {
	c, err := command(value)
	if err != nil || !c.namesBuiltin() {
		return c, err
	}
	name := strings.TrimSpace(c.written()[len(builtinPrefix):])
	name, err = oneOf("sum", "min", "max", "count", "first", "distinct")(name)
	if err != nil {
		return nil, fmt.Errorf("names no built-in: what follows builtin: %w", err)
	}
	return &Command{Builtin: name}, nil
}

func (c *Command) written() string { return strings.TrimSpace(c.Script + strings.Join(c.Argv, " ")) }

func (c *Command) namesBuiltin() bool {
	return strings.HasPrefix(strings.ToLower(c.written()), builtinPrefix)
}

func (c *Command) builtin() string {
	if c == nil {
		return ""
	}
	return c.Builtin
}

// checkBuiltins refuses a combiner that would make the answer depend on how often it ran.
func (s *Step) checkBuiltins() error {
	combiner, reducer := s.Combiner.builtin(), s.Reducer.builtin()
	ignoresRepeats := reducer == "min" || reducer == "max" || reducer == "first"
	switch {
	case s.Combiner == nil, combiner == reducer, combiner == "distinct" && ignoresRepeats:
		return nil
	case combiner == "count":
		return s.Errorf("combiner", `builtin:count cannot be the combiner, which may run twice and would then count its own counts; `+
			`write reducer = "builtin:count" alone, or emit a 1 and use builtin:sum`)
	case reducer == "count" || combiner != "" && reducer != "":
		return s.Errorf("combiner", "this combiner would change what builtin:%s finds, which combines by itself; remove the combiner", reducer)
	}
	return nil
}
